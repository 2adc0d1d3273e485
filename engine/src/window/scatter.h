// The gradients of the pools and of morphological dilation. Each window distributes its output's
// gradient among its taps.
#pragma once

#include "window/channelwise.h"

namespace convkit::detail {

/// Writes the input's gradient. The images may have any strides and float type.
void scatter_to_input(Engine& engine, const Channelwise& forward, const Window& window,
                      const View& dy, const View& x, const View& dx);

/// Adds the kernel's gradient to `dw`, which is laid out as `forward`'s weights.
void scatter_to_kernel(Engine& engine, const Channelwise& forward, const Window& window,
                       const View& dy, const View& x, const View& dw);

}  // namespace convkit::detail
