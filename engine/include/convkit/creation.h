// Tensors that are made from a few numbers, or from labels. `zeros` and `tensor` are in tensor.h.
#pragma once

#include "convkit/context.h"
#include "convkit/tensor.h"

namespace convkit {

CONVKIT_API Tensor ones(const Shape& shape, DType dtype = DType::float32,
                        Context& context = default_context());
/// Every element is `value`, converted as `cast` does.
CONVKIT_API Tensor full(const Shape& shape, double value, DType dtype = DType::float32,
                        Context& context = default_context());
/// `start`, `start + step` and so on, up to but not including `stop`. The step may be negative.
CONVKIT_API Tensor arange(double start, double stop, double step = 1, DType dtype = DType::float32,
                          Context& context = default_context());
/// 0, 1, 2 and so on, up to but not including `stop`.
inline Tensor arange(double stop) { return arange(0, stop); }

struct OneHotOptions {
  /// The result's type.
  DType dtype = DType::float32;
};

/// Appends an axis of `classes` elements, which is 1 at each label and 0 elsewhere. The labels are
/// integers from 0 up to `classes - 1`.
CONVKIT_API Tensor one_hot(const Tensor& labels, std::int64_t classes,
                           const OneHotOptions& options = {}, Context& context = default_context());

}  // namespace convkit
