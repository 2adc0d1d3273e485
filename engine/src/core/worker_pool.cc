#include "core/worker_pool.h"

#include <chrono>
#include <system_error>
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

  /// Apart from the constructor, so that a failure still joins the workers that have started.
  void start(int workers) {
    workers_.reserve(static_cast<std::size_t>(workers));
    try {
      for (int i = 0; i < workers; ++i) workers_.emplace_back([this] { serve(); });
    } catch (const std::system_error&) {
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

/// Runs one task, if any is left. `run` cannot return, and change the job, until it is done.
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
    const Clock::time_point bedtime = Clock::now() + kSpinTime;
    for (unsigned spins = 1; !take() && !dismissed_; ++spins) {
      if (spins % kSpinsBetweenChecks != 0) continue;
      std::this_thread::yield();
      if (Clock::now() > bedtime) {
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
