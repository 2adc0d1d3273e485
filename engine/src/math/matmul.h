// Batched products of matrices.
#pragma once

#include "core/view.h"

namespace convkit::detail {

class Engine;

/// `y[…, M, N] = a[…, M, K] × b[…, K, N]`, for any types. All have rank 2 or more, and the leading
/// axes of `a` and `b` broadcast to those of `y`. `b` is packed on each call: for constant weights,
/// a prepared 1×1 convolution saves that.
void multiply_matrices(Engine& engine, const View& y, const View& a, const View& b);

/// The matrix of `view` at place `index` among the leading axes of `result`.
View matrix_at(const View& view, const Shape& result, Index index);

}  // namespace convkit::detail
