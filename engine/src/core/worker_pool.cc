#include "core/worker_pool.h"

#include <algorithm>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

namespace convkit::detail {
namespace {

constexpr unsigned kSpinsBetweenChecks = 4096;
constexpr std::chrono::milliseconds kSpinTime{1};
/// On a free core, waking takes a few dozen microseconds, and so does a round of spins.
constexpr std::chrono::microseconds kLate{400};
constexpr std::chrono::milliseconds kShortestNap{2};
constexpr std::chrono::milliseconds kLongestNap{128};
/// The system may have put a worker on the caller's core although another is free, and moves only a
/// thread that stays awake. So after this many naps, a worker stays for a few time slices.
constexpr unsigned kNapsBetweenStays = 8;
constexpr std::chrono::milliseconds kStay{10};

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
  jobs_.store(jobs_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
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
  Clock::duration next_nap = kShortestNap;
  Clock::time_point stays_until = {};
  unsigned naps = 0;
  bool takes_open_job = true;
  while (!dismissed_) {
    const bool is_prompt = sleep(takes_open_job);
    if (Clock::now() < stays_until) {
      work();
      takes_open_job = true;
      continue;
    }
    const unsigned job = jobs_.load(std::memory_order_relaxed);
    takes_open_job = is_prompt && work();
    // Several jobs in a row show that the caller ran at the same time.
    const unsigned last_job = jobs_.load(std::memory_order_relaxed);
    if (last_job - job > 8) next_nap = kShortestNap;
    if (takes_open_job) {
      next_nap = std::max<Clock::duration>(next_nap * 7 / 8, kShortestNap);
      continue;
    }
    nap(next_nap);
    next_nap = std::min<Clock::duration>(2 * next_nap, kLongestNap);
    if (++naps % kNapsBetweenStays == 0) stays_until = Clock::now() + kStay;
    // A job that has outlasted the nap is long enough to be worth joining.
    takes_open_job = jobs_.load(std::memory_order_relaxed) == last_job;
  }
}

/// Takes tasks until none has come for `kSpinTime`. Returns false, and at once, if this thread has
/// lost its core while it was spinning, or keeps the caller from its own.
bool WorkerPool::work() {
  while (true) {
    const Clock::time_point start = Clock::now();
    Clock::time_point checked = start;
    for (unsigned spins = 1; !take(); ++spins) {
      if (dismissed_) return true;
      if (spins % kSpinsBetweenChecks != 0) continue;
      std::this_thread::yield();
      const Clock::time_point now = Clock::now();
      if (now - std::exchange(checked, now) > kLate) return false;
      if (is_ringing_ && now - rung_at_.load() > kLate) return false;
      if (now - start > kSpinTime) return true;
    }
  }
}

/// Waits for a job, and returns whether this thread got a core promptly then.
bool WorkerPool::sleep(bool takes_open_job) {
  std::unique_lock lock(mutex_);
  ++sleepers_;
  const bool has_job = takes_open_job && unclaimed_ > 0;
  const bool waits = !dismissed_ && !has_job;
  if (waits) bell_.wait(lock);
  --sleepers_;
  return !waits || Clock::now() - rung_at_.load() < kLate;
}

void WorkerPool::nap(Clock::duration length) {
  std::unique_lock lock(mutex_);
  if (!dismissed_) alarm_.wait_for(lock, length);
}

void WorkerPool::wake() {
  is_ringing_ = true;
  {
    const std::scoped_lock lock(mutex_);
    rung_at_ = Clock::now();
  }
  bell_.notify_all();
  is_ringing_ = false;
}

void WorkerPool::dismiss() {
  dismissed_ = true;
  wake();
  alarm_.notify_all();
}

std::unique_ptr<ThreadPool> make_worker_pool(int threads) {
  auto pool = std::make_unique<StdThreadPool>();
  pool->start(threads - 1);
  return pool;
}

}  // namespace convkit::detail
