// The gradients of a convolution's weights and bias: sums over all pixels.
#pragma once

#include "window/filter.h"

namespace convkit::detail {

/// Writes `dw`, whose axes are those of `Filter::weight`. All three have any strides and float
/// type.
/// Any algorithm but `direct` may use Winograd.
void weight_gradient(Engine& engine, Algorithm algorithm, const Window& window, const View& x,
                     const View& dy, const View& dw);

/// Writes `db`, `[channels]`.
void bias_gradient(Engine& engine, const View& dy, const View& db);

}  // namespace convkit::detail
