// What the engine asks of the platform. native/ and wasm/ each define these.
#pragma once

#include <cstdint>
#include <memory>

#include "convkit/context.h"

namespace convkit::detail {

class Backend;

namespace platform {

/// The cores that this process may use.
int cores();

/// The kernels are compiled once for each of `CONVKIT_ISA_VARIANTS` instruction sets, slowest
/// first. This names the one in `variant`, or gives `Simd::automatic` if the processor lacks it.
Simd simd_of_variant(int variant);

struct Runtime {
  /// Null where the context has one thread or borrows its pool.
  std::unique_ptr<ThreadPool> pool;
  /// Null where there is none. Declared last, since it may use `pool`.
  std::shared_ptr<Backend> backend;
};
/// Starts what a context runs on. `threads` counts the caller's, and is 1 for a borrowed pool.
Runtime start(int threads);

/// While it lives, this thread rounds to nearest, traps nothing and, with `flush`, reads denormals
/// as 0. Afterwards the thread's modes and flags are as they were.
class FloatMode {
 public:
  explicit FloatMode(bool flush) noexcept;
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;
  ~FloatMode();

 private:
  [[maybe_unused]] std::uint64_t saved_ = 0;
};

}  // namespace platform
}  // namespace convkit::detail
