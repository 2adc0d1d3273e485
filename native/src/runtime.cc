// Chooses what a native context runs on.
#include "core/platform.h"
#include "core/worker_pool.h"

namespace convkit::detail::platform {

Runtime start(int threads) { return {threads > 1 ? make_worker_pool(threads) : nullptr, nullptr}; }

}  // namespace convkit::detail::platform
