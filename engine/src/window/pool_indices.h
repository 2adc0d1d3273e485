// Where a maximum pool found each result, for ONNX's second output.
#pragma once

#include "core/view.h"
#include "window/window.h"

namespace convkit::detail {

class Engine;

/// `y`, an int64 image, gets flat indices into `x` as if that were channels-first, or -1 for a
/// window with no tap on it. With `column_major`, the first spatial axis counts fastest. `x` is
/// float32 or float64, and has at most `kMaxExtent` pixels an image.
void pool_indices(Engine& engine, const Window& window, bool column_major, const View& x,
                  const View& y);

}  // namespace convkit::detail
