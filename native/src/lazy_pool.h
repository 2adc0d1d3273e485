// A context's own pool. Its threads start with the first work that needs them.
#pragma once

#include <cstdint>
#include <memory>

#include "convkit/context.h"

namespace convkit::detail {

/// The context's lock guards all of it.
class LazyPool final : public ThreadPool {
 public:
  using Factory = std::unique_ptr<ThreadPool> (*)(int threads);

  LazyPool(int threads, Factory make) : threads_(threads), make_(make) {}
  ~LazyPool() override { stop(); }

  [[nodiscard]] int threads() const override { return threads_; }
  void run(int count, Task task, void* argument) override;
  /// Starts the threads if they are not running, and returns their pool. After `forbid_starts`, it
  /// returns null where it would start them.
  ThreadPool* started();
  /// Ends the threads, and waits for them.
  void stop() noexcept;

  /// From now on, each pool that has no threads runs its tasks on the calling thread.
  static void forbid_starts() noexcept;

 private:
  int threads_;
  Factory make_;
  std::unique_ptr<ThreadPool> pool_;
  /// On Windows, a reference to the module that holds the threads' code. Elsewhere, the id of the
  /// process that has the threads.
  std::intptr_t owner_ = 0;
};

}  // namespace convkit::detail
