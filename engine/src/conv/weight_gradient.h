// The gradients of a convolution's weights and bias: sums over all pixels.
#pragma once

#include "window/filter.h"

namespace convkit::detail {

/// Writes `dw`, whose axes are those of `Filter::weight`. The three views may have any strides and
/// float type. Winograd is used where it is faster, unless `algorithm` is `direct`.
void weight_gradient(Engine& engine, Algorithm algorithm, const Window& window, const View& x,
                     const View& dy, const View& dw);

/// Writes `db`, of shape `[channels]`.
void bias_gradient(Engine& engine, const View& dy, const View& db);

}  // namespace convkit::detail
