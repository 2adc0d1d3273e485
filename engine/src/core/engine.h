// The inside of a `Context`: kernels, threads and scratch memory. Also the entry of public calls.
#pragma once

#include <atomic>
#include <cstddef>
#include <mutex>
#include <type_traits>
#include <vector>

#include "convkit/context.h"
#include "convkit/options.h"
#include "core/access.h"
#include "core/buffer.h"
#include "core/fail.h"
#include "core/function_ref.h"
#include "core/platform.h"
#include "kernels/table.h"

namespace convkit::detail {

class Engine {
 public:
  explicit Engine(const ContextOptions& options);

  [[nodiscard]] Info info() const { return {simd_, static_cast<int>(workers_.size())}; }
  [[nodiscard]] Backend* backend() const { return runtime_.backend.get(); }
  /// This context's build of a table of kernels.
  template <class Table>
  [[nodiscard]] const Table& kernels() const {
    return table_of_variant<Table>(isa_variant_);
  }

  /// The number of that build, below `CONVKIT_ISA_VARIANTS`.
  [[nodiscard]] int isa_variant() const { return isa_variant_; }

  /// How many threads a job of about `cycles` processor cycles deserves.
  [[nodiscard]] int threads_for(double cycles) const;

  /// Runs `task(i, scratch)` for each `i` below `count`, on up to `threads` threads. `scratch` is
  /// the thread's own `scratch_bytes`, on a cache line. Tasks neither throw, allocate nor call
  /// this.
  void parallel(Index count, int threads, Index scratch_bytes,
                FunctionRef<void(Index, std::byte*)> task);
  /// Makes sure that tasks with that much scratch memory need no allocation.
  void reserve_scratch(Index bytes);
  /// The number of the thread whose scratch memory that is, below `threads`.
  [[nodiscard]] std::size_t thread_of(const std::byte* scratch) const;
  /// Runs `task(begin, end)` over pieces of `[0, count)`, whose bounds depend on the threads.
  void parallel_ranges(Index count, double cycles_each, FunctionRef<void(Index, Index)> task);

  /// Ends the engine's own threads and frees the memory that it keeps between calls, unless a call
  /// is running. Only native/ defines it, since a wasm module is never unloaded.
  void retire() noexcept;

  /// Makes this the engine of one real-time stream. It has one thread and no back end, keeps all
  /// its memory, and takes turns without a lock. It rehearses until `end_rehearsal`.
  void start_rehearsal();
  /// Doubles and touches the memory that the rehearsal has needed, for the sizes that it left out.
  void end_rehearsal();
  enum class Pace : std::uint8_t { usual, rehearsing, real_time };
  [[nodiscard]] Pace pace() const { return pace_; }

  /// Each convolution and pool notes here what has run it, for a profile.
  Algorithm last_algorithm = Algorithm::direct;
  /// The same for whether it has multiplied 8-bit integers.
  bool last_was_integer = false;
  /// The integer kernels that multiply bytes, where the processor can. Tests set an emulated build.
  const IntegerKernels* byte_dot = nullptr;

 private:
  friend class Temporary;
  friend void run_entry(const char* name, const Context& context, FunctionRef<void(Engine&)> body);

  struct Worker {
    Buffer scratch;
    std::atomic<std::ptrdiff_t> next = 0;
    std::ptrdiff_t end = 0;
    std::array<char, kCacheLine> apart = {};  // Keeps the counters on separate cache lines.
  };

  int isa_variant_ = 0;
  Simd simd_ = Simd::automatic;
  platform::Runtime runtime_;
  ThreadPool* pool_ = nullptr;
  std::vector<Worker> workers_;
  std::array<Buffer, 20> spares_;
  std::size_t spares_taken_ = 0;
  std::recursive_mutex mutex_;
  std::atomic<Pace> pace_ = Pace::usual;
  /// A real-time engine has this in place of the mutex. Its calls do not nest.
  std::atomic<bool> is_busy_ = false;
};

/// Memory for the length of a block. The engine keeps up to 12 MB of it for later calls, so that a
/// repeated call allocates nothing. Temporaries end in the reverse order of their making.
class Temporary {
 public:
  Temporary(Engine& engine, Index bytes);
  Temporary(const Temporary&) = delete;
  Temporary& operator=(const Temporary&) = delete;
  ~Temporary();

  [[nodiscard]] std::byte* data() const { return buffer_.data(); }

 private:
  Engine& engine_;
  Buffer buffer_;
};

/// The engine of the default context, or null if no call has made that yet.
Engine* default_engine() noexcept;

void run_entry(const char* name, const Context& context, FunctionRef<void(Engine&)> body);

/// The body of every public call: takes the context's turn and runs as `run_named` does. Calls may
/// nest. `name` is the JavaScript spelling, since both languages give the same messages.
template <class Body>
auto entry(const char* name, const Context& context, const Body& body) {
  using Result = std::invoke_result_t<const Body&, Engine&>;
  if constexpr (std::is_void_v<Result>) {
    run_entry(name, context, body);
  } else {
    Result result{};
    run_entry(name, context, [&](Engine& engine) { result = body(engine); });
    return result;
  }
}

}  // namespace convkit::detail
