// Decides when a call goes to the back end, and stages its images for it.
#pragma once

#include "core/engine.h"
#include "window/backend.h"

namespace convkit::detail {

/// Returns null if the engine has a back end for this type, and otherwise the reason why not.
const char* backend_lacks(const Engine& engine, DType dtype);
/// Whether the algorithm 'auto' gives such a call to the back end, if there is one that accepts it.
bool backend_is_faster(const Engine& engine, const Filter& filter, const Window& window,
                       bool stands_alone);
bool backend_is_faster(const Engine& engine, const Pooling& pooling, const Window& window,
                       Index channels);
/// Runs `compute(x, y)` on dense images, through temporary copies if `x` or `y` is not dense.
void run_on_backend(Engine& engine, const View& x, const View& y, Epilogue epilogue,
                    FunctionRef<void(const View&, const View&)> compute);

}  // namespace convkit::detail
