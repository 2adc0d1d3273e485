// What the engine asks of the platform. native/ and wasm/ each define these.
#pragma once

#include <cstdint>
#include <memory>

#include "convkit/context.h"

namespace convkit::detail {

class Backend;
class Heartbeat;
class Recording;
struct IntegerKernels;

namespace platform {

/// The cores that this process may use.
int cores();

/// What is under way on one thread. All of it is null between public calls.
struct CallState {
  const char* name = nullptr;
  Recording* recording = nullptr;
  Heartbeat* heartbeat = nullptr;
};
/// This thread's. The first call on a thread allocates nothing either.
CallState& call_state() noexcept;

/// A number that differs from process to process. It is not fit for secrets.
std::uint64_t entropy();

/// The kernels are compiled once for each of `CONVKIT_ISA_VARIANTS` instruction sets, slowest
/// first. Returns the instruction set of `variant`, or `Simd::automatic` if the processor lacks it.
Simd simd_of_variant(int variant);

/// The build of `variant` that multiplies bytes, or null if the processor has no such instruction.
const IntegerKernels* byte_dot_kernels(int variant);

struct Runtime {
  /// Null where the context has one thread or borrows its pool.
  std::unique_ptr<ThreadPool> pool;
  /// Null if the build has no back end. It may use `pool`, so it must be declared after it.
  std::shared_ptr<Backend> backend;
};
/// Makes a context's pool and back end. `threads` includes the calling thread, and is 1 if the
/// context borrows its pool.
Runtime start(int threads);

/// While this object lives, the thread rounds to nearest and traps no floating-point exception.
/// With `flush` it also treats denormals as 0. The destructor restores the modes and flags.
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
