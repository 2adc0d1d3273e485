// The engine's own pool of `std::thread`s, for platforms that bring none.
#pragma once

#include <memory>

#include "convkit/context.h"

namespace convkit::detail {

/// Starts `threads - 1` workers, or as many as the system grants; the caller of `run` is the last.
/// Workers spin for a millisecond after a call and then sleep. `run` never waits for a worker to
/// wake and never sleeps, so a browser's main thread may call it.
std::unique_ptr<ThreadPool> make_worker_pool(int threads);

}  // namespace convkit::detail
