#include "lazy_pool.h"

#include <atomic>

#if defined(_WIN32)
#include <windows.h>
#else
#include <unistd.h>
#endif

namespace convkit::detail {
namespace {

std::atomic<bool> may_start = true;

#if defined(_WIN32)

// A thread cannot end while Windows is unloading a DLL, so waiting for one then would hang. The
// DLL is therefore kept loaded for as long as it has threads.
std::intptr_t take_ownership() {
  HMODULE module = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, reinterpret_cast<LPCWSTR>(&may_start),
                     &module);
  return reinterpret_cast<std::intptr_t>(module);
}

bool has_threads(std::intptr_t /*owner*/) {
  // Static destructors can find threads only at exit, when Windows may have killed them.
  return may_start;
}

void give_up_ownership(std::intptr_t owner) { FreeLibrary(reinterpret_cast<HMODULE>(owner)); }

#else

std::intptr_t take_ownership() { return getpid(); }

// The child of a `fork` has the pool, but not its threads.
bool has_threads(std::intptr_t owner) { return owner == getpid(); }

void give_up_ownership(std::intptr_t /*owner*/) {}

#endif

}  // namespace

void LazyPool::run(int count, Task task, void* argument) {
  if (ThreadPool* pool = started()) return pool->run(count, task, argument);
  for (int i = 0; i < count; ++i) task(argument, i);
}

ThreadPool* LazyPool::started() {
  if (!pool_ && may_start) {
    pool_ = make_(threads_);
    owner_ = take_ownership();
  }
  return pool_.get();
}

void LazyPool::stop() noexcept {
  if (!pool_) return;
  if (has_threads(owner_)) {
    pool_.reset();
    give_up_ownership(owner_);
  } else {
    // Its destructor would wait for ever.
    static_cast<void>(pool_.release());
  }
}

void LazyPool::forbid_starts() noexcept { may_start = false; }

}  // namespace convkit::detail
