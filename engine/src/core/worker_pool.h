// The engine's own task scheduler, and a pool of `std::thread`s that uses it.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>

#include "convkit/context.h"

namespace convkit::detail {

/// A pool whose workers are the threads that have called `serve`. They spin for a millisecond after
/// a call and then sleep. `run` never sleeps and never waits for a worker to wake or start. A busy
/// machine therefore does not stall it, and a browser's main thread may call it.
///
/// A worker that has no core of its own only takes time from the caller, and WebAssembly cannot
/// yield. Such a worker notices that from the clock, and stays away for a while.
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
  using Clock = std::chrono::steady_clock;

  bool take();
  bool work();
  bool sleep(bool takes_open_job);
  void nap(Clock::duration length);
  void wake();

  Task task_ = nullptr;
  void* argument_ = nullptr;
  std::atomic<int> unclaimed_ = 0;
  std::atomic<int> unfinished_ = 0;
  std::atomic<int> sleepers_ = 0;
  /// Counts the calls of `run`.
  std::atomic<unsigned> jobs_ = 0;
  /// When the sleepers were last woken, and whether the caller is still doing so.
  std::atomic<Clock::time_point> rung_at_ = {};
  std::atomic<bool> is_ringing_ = false;
  std::atomic<bool> dismissed_ = false;
  std::mutex mutex_;
  std::condition_variable bell_;
  /// Only dismissal ends a nap early.
  std::condition_variable alarm_;
};

/// Starts `threads - 1` workers, or as many as the system grants. The caller of `run` is the
/// remaining thread.
std::unique_ptr<ThreadPool> make_worker_pool(int threads);

}  // namespace convkit::detail
