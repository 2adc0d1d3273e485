// Chooses what a native context runs on: XNNPACK and pthreadpool, if the build found them.
#include <utility>

#include "core/platform.h"
#include "core/worker_pool.h"

#if defined(CONVKIT_XNNPACK_RESHAPES)
#include "xnnpack/backend.h"
#endif

namespace convkit::detail::platform {

Runtime start(int threads) {
  Runtime runtime;
#if defined(CONVKIT_XNNPACK_RESHAPES)
  std::unique_ptr<SharedPool> shared = threads > 1 ? SharedPool::make(threads) : nullptr;
  runtime.backend = xnnpack::make_backend(shared.get());
  runtime.pool = std::move(shared);
#endif
  if (threads > 1 && !runtime.pool) runtime.pool = make_worker_pool(threads);
  return runtime;
}

}  // namespace convkit::detail::platform
