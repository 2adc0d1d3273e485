#include "peak.h"

#include <array>
#include <cstddef>

namespace bench {
namespace {

constexpr int kSteps = 500'000;
// Enough independent sums to hide the latency of every multiply-add unit, in 16 registers.
constexpr std::size_t kSums = 12;

using F32x4 [[gnu::vector_size(16)]] = float;

template <class V>
[[gnu::always_inline]] inline double multiply_add() {
  // Volatile, so that the compiler can neither fold the loop nor drop it.
  volatile float opaque = 0.5F;
  const V factor = V{} + opaque;
  const V term = V{} + opaque;
  std::array<V, kSums> sums{};
#pragma GCC unroll 12
  for (V& sum : sums) sum += opaque;
  for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 12
    for (V& sum : sums) sum = sum * factor + term;
  }
  V total{};
#pragma GCC unroll 12
  for (const V& sum : sums) total += sum;
  constexpr std::size_t kLanes = sizeof(V) / sizeof(float);
  for (std::size_t lane = 0; lane < kLanes; ++lane) opaque = total[lane];
  return 2.0 * kSteps * kSums * kLanes;
}

#if defined(__x86_64__)
using F32x8 [[gnu::vector_size(32)]] = float;
using F32x16 [[gnu::vector_size(64)]] = float;

[[gnu::target("avx2,fma")]] double multiply_add_avx2() { return multiply_add<F32x8>(); }
[[gnu::target("avx512f")]] double multiply_add_avx512() { return multiply_add<F32x16>(); }
#endif

}  // namespace

double run_peak() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f")) return multiply_add_avx512();
  if (__builtin_cpu_supports("avx2")) return multiply_add_avx2();
#endif
  return multiply_add<F32x4>();
}

}  // namespace bench
