// What the processor offers this process: cores and instruction sets.
#include <algorithm>
#include <array>
#include <thread>

#if defined(__linux__)
#include <sched.h>
#endif

#include "core/platform.h"

namespace convkit::detail::platform {
namespace {

constexpr std::array<Simd, CONVKIT_ISA_VARIANTS> kSets = {CONVKIT_SETS};

bool processor_has([[maybe_unused]] Simd simd) {
#if defined(__x86_64__)
  // A host may make a context from a static constructor, before the compiler's own has run.
  __builtin_cpu_init();
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (simd == Simd::avx2) return avx2;
  if (simd == Simd::avx512) {
    return avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
  }
#endif
  return true;
}

}  // namespace

int cores() {
#if defined(__linux__)
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

Simd simd_of_variant(int variant) {
  return processor_has(kSets[variant]) ? kSets[variant] : Simd::automatic;
}

}  // namespace convkit::detail::platform
