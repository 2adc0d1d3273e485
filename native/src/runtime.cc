// Chooses what a native context runs on: XNNPACK and pthreadpool, if the build found them. Also
// ends the default context's threads before their code is unloaded.
#include <random>
#include <utility>

#include "core/engine.h"
#include "core/platform.h"
#include "core/worker_pool.h"
#include "lazy_pool.h"

#if defined(CONVKIT_XNNPACK_API)
#include "xnnpack/backend.h"
#endif

namespace convkit::detail {
namespace {

std::unique_ptr<ThreadPool> start_threads(int threads) {
#if defined(CONVKIT_XNNPACK_API)
  if (std::unique_ptr<SharedPool> shared = SharedPool::make(threads)) return shared;
#endif
  return make_worker_pool(threads);
}

/// Its destructor runs when the module that holds convkit is unloaded, or the process exits. The
/// host's own static destructors may run later and still make calls, which then start no thread.
const struct Unloading {
  ~Unloading() {
    LazyPool::forbid_starts();
    if (Engine* engine = default_engine()) engine->retire();
  }
} kUnloading;

}  // namespace

platform::Runtime platform::start(int threads) {
  std::unique_ptr<LazyPool> pool =
      threads > 1 ? std::make_unique<LazyPool>(threads, start_threads) : nullptr;
  Runtime runtime;
#if defined(CONVKIT_XNNPACK_API)
  runtime.backend = xnnpack::make_backend(pool.get());
#endif
  runtime.pool = std::move(pool);
  return runtime;
}

std::uint64_t platform::entropy() {
  std::random_device device;
  return std::uniform_int_distribution<std::uint64_t>()(device);
}

void Engine::retire() noexcept {
  // A process may exit while another thread is in a call. A module may not be unloaded then.
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return;
  if (runtime_.pool) static_cast<LazyPool&>(*runtime_.pool).stop();
#if defined(CONVKIT_XNNPACK_API)
  xnnpack::free_cache(*runtime_.backend);
#endif
  for (Worker& worker : workers_) worker.scratch = Buffer();
  for (Buffer& spare : spares_) spare = Buffer();
}

}  // namespace convkit::detail
