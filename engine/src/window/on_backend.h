// Decides when a call goes to the back end, and stages its images for it.
#pragma once

#include "core/engine.h"
#include "window/backend.h"

namespace convkit::detail {

/// Returns null if the engine has a back end for this type, and otherwise the reason why not.
const char* backend_lacks(const Engine& engine, DType dtype);
/// Whether the algorithm 'auto' should use the back end for the calls that it accepts.
bool prefers_backend(const Engine& engine, DType dtype);
/// Runs `compute(x, y)` on dense images, through temporary copies if `x` or `y` is not dense.
void run_on_backend(Engine& engine, const View& x, const View& y, Epilogue epilogue,
                    FunctionRef<void(const View&, const View&)> compute);

}  // namespace convkit::detail
