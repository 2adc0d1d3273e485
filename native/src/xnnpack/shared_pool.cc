#include "xnnpack/shared_pool.h"

#include <chrono>
#include <future>
#include <new>
#include <system_error>
#include <vector>

#include "core/platform.h"

namespace convkit::detail {
namespace {

/// Throws `std::system_error` unless `count` more threads can run at once. pthreadpool does not
/// notice a thread that fails to start, and waits for it for ever.
void try_threads(int count) {
  std::mutex gate;
  std::vector<std::future<void>> waiting(static_cast<std::size_t>(count));
  const std::scoped_lock closed(gate);
  for (std::future<void>& thread : waiting) {
    thread = std::async(std::launch::async, [&gate] { const std::scoped_lock passed(gate); });
  }
}

}  // namespace

std::unique_ptr<SharedPool> SharedPool::make(int threads) {
  try {
    try_threads(threads);
    // New threads inherit their maker's rounding mode and traps, which XNNPACK does not reset.
    const platform::FloatMode mode(false);
    return std::make_unique<SharedPool>(threads);
  } catch (const std::system_error&) {
    return nullptr;
  }
}

SharedPool::SharedPool(int threads)
    : threads_(threads),
      handle_(pthreadpool_create(static_cast<std::size_t>(threads)), pthreadpool_destroy) {
  if (!handle_) throw std::bad_alloc();
  keeper_ = std::thread([this] { keep(); });
}

SharedPool::~SharedPool() {
  {
    const std::scoped_lock lock(state_);
    closing_ = true;
    dismiss();
  }
  changed_.notify_all();
  keeper_.join();
}

void SharedPool::run(int count, Task task, void* argument) {
  if (dismissed()) {
    const std::scoped_lock lock(state_);
    readmit();
    changed_.notify_all();
  }
  WorkerPool::run(count, task, argument);
}

void SharedPool::borrow(FunctionRef<void(pthreadpool_t)> use) {
  std::unique_lock lock(state_);
  borrowed_ = true;
  dismiss();
  if (in_job_) changed_.notify_all();
  changed_.wait(lock, [this] { return !in_job_; });
  lock.unlock();
  use(handle());
  lock.lock();
  borrowed_ = false;
  ++borrowings_;
}

void SharedPool::keep() {
  const auto part = [](void* self, std::size_t place) {
    static_cast<SharedPool*>(self)->take_part(place);
  };
  std::unique_lock lock(state_);
  while (!closing_) {
    if (dismissed()) {
      const std::uint64_t seen = borrowings_;
      changed_.wait_for(lock, std::chrono::milliseconds(1));
      if (!closing_ && !borrowed_ && borrowings_ == seen) readmit();
      continue;
    }
    in_job_ = true;
    lock.unlock();
    pthreadpool_parallelize_1d(handle(), part, this, static_cast<std::size_t>(threads_), 0);
    lock.lock();
    in_job_ = false;
    changed_.notify_all();
  }
}

// pthreadpool gives each thread the item of its own number first, and the keeper is thread 0.
void SharedPool::take_part(std::size_t place) {
  if (place > 0) {
    serve();
    return;
  }
  std::unique_lock lock(state_);
  changed_.wait(lock, [this] { return dismissed(); });
}

}  // namespace convkit::detail
