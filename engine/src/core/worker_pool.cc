#include "core/worker_pool.h"

#include <chrono>
#include <stdexcept>
#include <thread>
#include <vector>

namespace convkit::detail {
namespace {

using Clock = std::chrono::steady_clock;
constexpr unsigned kSpinsBetweenChecks = 4096;
constexpr std::chrono::milliseconds kSpinTime{1};

class StdThreadPool final : public WorkerPool {
 public:
  ~StdThreadPool() override {
    dismiss();
    for (std::thread& worker : workers_) worker.join();
  }

  /// This is not done in the constructor, so that after a failure the destructor still joins the
  /// workers that have started.
  void start(int workers) {
    workers_.reserve(static_cast<std::size_t>(workers));
    try {
      for (int i = 0; i < workers; ++i) workers_.emplace_back([this] { serve(); });
    } catch (const std::runtime_error&) {
      return;  // The system grants no more threads; `threads()` tells how many it did.
    }
  }

  [[nodiscard]] int threads() const override { return static_cast<int>(workers_.size()) + 1; }

 private:
  std::vector<std::thread> workers_;
};

}  // namespace

void WorkerPool::run(int count, Task task, void* argument) {
  task_ = task;
  argument_ = argument;
  unfinished_.store(count - 1, std::memory_order_relaxed);
  unclaimed_ = count - 1;
  if (sleepers_ > 0) wake();
  task(argument, 0);
  while (take()) {
  }
  for (unsigned spins = 1; unfinished_.load(std::memory_order_acquire) != 0; ++spins) {
    if (spins % kSpinsBetweenChecks == 0) std::this_thread::yield();
  }
}

/// Runs one task, and returns false if none was left. `run` waits for every task that is taken, so
/// `task_` and `argument_` cannot change meanwhile.
bool WorkerPool::take() {
  int left = unclaimed_.load(std::memory_order_relaxed);
  while (left > 0 && !unclaimed_.compare_exchange_weak(left, left - 1)) {
  }
  if (left <= 0) return false;
  task_(argument_, left);
  unfinished_.fetch_sub(1, std::memory_order_release);
  return true;
}

void WorkerPool::serve() {
  while (!dismissed_) {
    const Clock::time_point sleep_at = Clock::now() + kSpinTime;
    for (unsigned spins = 1; !take() && !dismissed_; ++spins) {
      if (spins % kSpinsBetweenChecks != 0) continue;
      std::this_thread::yield();
      if (Clock::now() > sleep_at) {
        sleep();
        break;
      }
    }
  }
}

void WorkerPool::sleep() {
  std::unique_lock lock(mutex_);
  ++sleepers_;
  if (unclaimed_ == 0 && !dismissed_) bell_.wait(lock);
  --sleepers_;
}

void WorkerPool::wake() {
  const std::scoped_lock lock(mutex_);
  bell_.notify_all();
}

void WorkerPool::dismiss() {
  dismissed_ = true;
  wake();
}

std::unique_ptr<ThreadPool> make_worker_pool(int threads) {
  auto pool = std::make_unique<StdThreadPool>();
  pool->start(threads - 1);
  return pool;
}

}  // namespace convkit::detail
