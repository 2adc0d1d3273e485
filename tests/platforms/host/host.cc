// A host that lends convkit its threads and its buffers. It prints "ok", and nothing else does.
// It is also built with flags such as -ffast-math and -fno-exceptions.
#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <thread>
#include <vector>

// convkit's headers must compile after the macros of windows.h. Only Microsoft's standard library
// does, so that of this system comes first.
#if defined(_WIN32)
#include <windows.h>
#endif
#if !defined(max)
#define max(a, b) ((a) > (b) ? (a) : (b))
#define min(a, b) ((a) < (b) ? (a) : (b))
#endif

#include <convkit/convkit.h>

static_assert(CONVKIT_VERSION >= 100);

namespace ck = convkit;

namespace {

class Threads final : public ck::ThreadPool {
 public:
  [[nodiscard]] int threads() const override { return 2; }
  void run(int count, Task task, void* argument) override {
    ++calls;
    std::vector<std::thread> started(count);
    for (int i = 0; i < count; ++i) started[i] = std::thread(task, argument, i);
    for (std::thread& thread : started) thread.join();
  }

  int calls = 0;
};

bool convolves_in_place() {
  Threads threads;
  ck::Context context({.pool = &threads});
  const std::vector<float> ones(64 * 64 * 32, 1);
  std::vector<float> sums(62 * 62 * 32);
  ck::conv(ck::Tensor::wrap(ones.data(), {64, 64, 32}),
           ck::Tensor::wrap(ones.data(), {3, 3, 32, 32}),
           {.algorithm = ck::Algorithm::direct, .out = ck::Tensor::wrap(sums.data(), {62, 62, 32})},
           context);
  return threads.calls > 0 && std::ranges::count(sums, 3 * 3 * 32) == std::ssize(sums);
}

/// Each of these goes wrong if the library is compiled with -ffast-math.
bool keeps_ieee_arithmetic() {
  constexpr std::uint32_t kNan = 0x7FC00000;
  constexpr std::uint32_t kInfinity = 0x7F800000;
  std::vector<std::uint32_t> bits = {std::bit_cast<std::uint32_t>(0.3F), kNan, kInfinity, 0};
  const auto x = ck::Tensor::wrap(bits.data(), ck::DType::float32, {4});
  const auto first_bits = [](const ck::Tensor& y) {
    return *static_cast<const std::uint32_t*>(y.data<const void>());
  };
  // This leaves the host's own std::isnan for the linker to find.
  bool (*volatile is_nan)(double) = std::isnan;
  return !is_nan(1) && std::abs(ck::sigmoid(x).to_vector<float>()[0] - 0.5744425F) < 1e-6F &&
         (first_bits((ck::max)(x)) & kNan) == kNan &&
         first_bits(ck::clamp(x.slice(0, 2), {.min = 0})) == kInfinity &&
         x.to_vector<std::int32_t>() == std::vector<std::int32_t>{0, 0, INT32_MAX, 0};
}

bool catches_errors() {
#if defined(__cpp_exceptions)
  try {
    ck::conv(ck::zeros({4, 3}), ck::zeros({1, 2, 1}));
    return false;
  } catch (const ck::Error& error) {
    if (error.code() != ck::ErrorCode::invalid_argument) return false;
  }
#endif
  return true;
}

}  // namespace

int main() {
  const bool passed = convolves_in_place() && keeps_ieee_arithmetic() && catches_errors();
  std::puts(passed ? "ok" : "wrong");
  return passed ? 0 : 1;
}
