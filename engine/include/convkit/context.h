// Where operators run: threads, scratch memory and an instruction set.
#pragma once

#include <cstddef>
#include <memory>

#include "convkit/export.h"

namespace convkit {

namespace detail {
class Engine;
struct Access;
}  // namespace detail

/// `portable` is what the compiler makes of 128-bit vectors on any other processor.
enum class Simd { automatic, sse2, avx2, avx512, neon, simd128, relaxed, portable };

CONVKIT_API const char* to_string(Simd simd) noexcept;

/// A host application's own threads, for a context to borrow.
class CONVKIT_API ThreadPool {
 public:
  using Task = void (*)(void* argument, int index) noexcept;

  ThreadPool() = default;
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  virtual ~ThreadPool();

  /// How many tasks can run at once. Read once, when a context is made.
  [[nodiscard]] virtual int threads() const = 0;
  /// Calls `task(argument, i)` once for each `i` below `count`, on any threads and in any order,
  /// and returns when all have returned. Tasks never wait for each other.
  virtual void run(int count, Task task, void* argument) = 0;
};

struct ContextOptions {
  /// 1 to 1024, the caller's included. 0 means the cores that the process may use, at most 8, or
  /// all the threads of `pool`.
  int threads = 0;
  /// An instruction set that this build or processor lacks is `unsupported`.
  Simd simd = Simd::automatic;
  /// Used in place of a pool of the context's own. It must outlive the context.
  ThreadPool* pool = nullptr;
};

struct Info {
  Simd simd = Simd::automatic;
  int threads = 0;
};

/// Owns scratch memory and threads. Calls on one context take turns; copies share everything.
class CONVKIT_API Context {
 public:
  explicit Context(const ContextOptions& options = {});
  Context(const Context& other) noexcept;
  Context& operator=(const Context& other) noexcept;
  ~Context();

  [[nodiscard]] Info info() const noexcept;

 private:
  friend struct detail::Access;
  std::shared_ptr<detail::Engine> engine_;
};

/// The context of calls that name none. It is made on first use, and may be assigned to while no
/// call is running.
CONVKIT_API Context& default_context();

/// The instruction set and threads of the default context.
CONVKIT_API Info info();

struct Memory {
  /// Live buffers; a tensor and its views count once.
  std::size_t tensors = 0;
  /// Their bytes, less those of wrapped memory.
  std::size_t bytes = 0;
};

CONVKIT_API Memory memory() noexcept;

}  // namespace convkit
