// When a call goes to the back end, and how its images get there.
#pragma once

#include "core/engine.h"
#include "window/backend.h"

namespace convkit::detail {

/// Null if the engine has a back end for this type, else the reason why not.
const char* backend_lacks(const Engine& engine, DType dtype);
/// Whether 'auto' gives the back end the calls that it serves.
bool prefers_backend(const Engine& engine, DType dtype);
/// Runs `compute(x, y)` on whole, dense images, as a back end wants them.
void run_on_backend(Engine& engine, const View& x, const View& y, Epilogue epilogue,
                    FunctionRef<void(const View&, const View&)> compute);

}  // namespace convkit::detail
