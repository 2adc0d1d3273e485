// XNNPACK as the engine's back end: float32 convolutions and pools of 1 or 2 spatial axes.
#pragma once

#include "lazy_pool.h"
#include "window/backend.h"
#include "xnnpack/shared_pool.h"

namespace convkit::detail::xnnpack {

/// Without a pool, XNNPACK runs on the calling thread.
std::shared_ptr<Backend> make_backend(LazyPool* pool);

/// Frees what a back end from `make_backend` keeps between calls.
void free_cache(Backend& backend) noexcept;

}  // namespace convkit::detail::xnnpack
