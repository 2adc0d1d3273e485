#include "core/worker_pool.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace convkit::detail {
namespace {

class WorkerPool final : public ThreadPool {
 public:
  ~WorkerPool() override {
    stopping_ = true;
    wake();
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

  void run(int count, Task task, void* argument) override {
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

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr unsigned kSpinsBetweenChecks = 4096;
  static constexpr std::chrono::milliseconds kSpinTime{1};

  /// Runs one task, if any is left. `run` cannot return, and change the job, until it is done.
  bool take() {
    int left = unclaimed_.load(std::memory_order_relaxed);
    while (left > 0 && !unclaimed_.compare_exchange_weak(left, left - 1)) {
    }
    if (left <= 0) return false;
    task_(argument_, left);
    unfinished_.fetch_sub(1, std::memory_order_release);
    return true;
  }

  void serve() {
    while (!stopping_) {
      const Clock::time_point bedtime = Clock::now() + kSpinTime;
      for (unsigned spins = 1; !take() && !stopping_; ++spins) {
        if (spins % kSpinsBetweenChecks != 0) continue;
        std::this_thread::yield();
        if (Clock::now() > bedtime) {
          sleep();
          break;
        }
      }
    }
  }

  void sleep() {
    std::unique_lock lock(mutex_);
    ++sleepers_;
    if (unclaimed_ == 0 && !stopping_) bell_.wait(lock);
    --sleepers_;
  }

  void wake() {
    const std::scoped_lock lock(mutex_);
    bell_.notify_all();
  }

  Task task_ = nullptr;
  void* argument_ = nullptr;
  std::atomic<int> unclaimed_ = 0;
  std::atomic<int> unfinished_ = 0;
  std::atomic<int> sleepers_ = 0;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;
  std::condition_variable bell_;
  std::vector<std::thread> workers_;
};

}  // namespace

std::unique_ptr<ThreadPool> make_worker_pool(int threads) {
  auto pool = std::make_unique<WorkerPool>();
  pool->start(threads - 1);
  return pool;
}

}  // namespace convkit::detail
