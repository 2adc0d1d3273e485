// The engine's own task scheduler, and a pool of `std::thread`s that uses it.
#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>

#include "convkit/context.h"

namespace convkit::detail {

/// A pool whose workers are the threads that have called `serve`. They spin for a millisecond after
/// a call and then sleep. `run` never sleeps and never waits for a worker to wake or start. A busy
/// machine therefore does not stall it, and a browser's main thread may call it.
class WorkerPool : public ThreadPool {
 public:
  void run(int count, Task task, void* argument) override;

 protected:
  /// Runs tasks until the pool is dismissed.
  void serve();
  void dismiss();
  void readmit() { dismissed_ = false; }
  [[nodiscard]] bool dismissed() const { return dismissed_; }

 private:
  bool take();
  void sleep();
  void wake();

  Task task_ = nullptr;
  void* argument_ = nullptr;
  std::atomic<int> unclaimed_ = 0;
  std::atomic<int> unfinished_ = 0;
  std::atomic<int> sleepers_ = 0;
  std::atomic<bool> dismissed_ = false;
  std::mutex mutex_;
  std::condition_variable bell_;
};

/// Starts `threads - 1` workers, or as many as the system grants. The caller of `run` is the
/// remaining thread.
std::unique_ptr<ThreadPool> make_worker_pool(int threads);

}  // namespace convkit::detail
