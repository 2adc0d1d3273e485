// im2col and its adjoint on images. The columns are `[N, oD, oH, oW, kD, kH, kW, C]`.
#pragma once

#include "core/view.h"
#include "window/window.h"

namespace convkit::detail {

class Engine;

void unfold_images(Engine& engine, const Window& window, const View& x, const View& columns);
/// `window` is the adjoint of the one that made the columns.
void fold_images(Engine& engine, const Window& window, const View& columns, const View& y);

}  // namespace convkit::detail
