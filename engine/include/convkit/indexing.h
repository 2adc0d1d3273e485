// Operators that move or find elements by their positions. They take tensors of any type. Indices
// have an integer type, and a negative one counts from the end.
#pragma once

#include <cstdint>

#include "convkit/axis_ops.h"
#include "convkit/context.h"
#include "convkit/tensor.h"

namespace convkit {

/// How an update is combined with the element that it lands on. With `none` it replaces that
/// element, and of several updates the last one stays.
enum class ScatterMode { none, add, mul, min, max };

struct ScatterOptions {
  /// A negative axis counts from the end.
  std::int64_t axis = -1;
  ScatterMode reduction = ScatterMode::none;
};

struct TopKOptions {
  std::int64_t axis = -1;
  /// Takes the largest elements, instead of the smallest.
  bool largest = true;
};

struct TopKResult {
  /// The elements, in sorted order.
  Tensor values;
  /// Their int64 positions along the axis.
  Tensor indices;
};

/// PyTorch's `gather`: along axis 1, `y[i][j] = x[i][indices[i][j]]`.
CONVKIT_API Tensor gather(const Tensor& x, const Tensor& indices, const AxisOptions& options = {},
                          Context& context = default_context());
/// Takes whole slices: the axes of `indices`, however many, replace `axis`.
CONVKIT_API Tensor index_select(const Tensor& x, const Tensor& indices,
                                const AxisOptions& options = {},
                                Context& context = default_context());
/// A copy of `x` in which, along axis 1, `y[i][indices[i][j]]` has received `updates[i][j]`.
CONVKIT_API Tensor scatter(const Tensor& x, const Tensor& indices, const Tensor& updates,
                           const ScatterOptions& options = {},
                           Context& context = default_context());
/// Of equal elements the earlier comes first, and a NaN counts as the largest.
CONVKIT_API TopKResult top_k(const Tensor& x, std::int64_t k, const TopKOptions& options = {},
                             Context& context = default_context());
/// The int64 coordinates of the elements that are not zero, as `[count, rank]`.
CONVKIT_API Tensor nonzero(const Tensor& x, Context& context = default_context());

}  // namespace convkit
