// Operators along axes: reductions, softmax and joining. Negative axes count from the end.
#pragma once

#include <cstdint>
#include <vector>

#include "convkit/context.h"
#include "convkit/options.h"
#include "convkit/tensor.h"

namespace convkit {

struct ReduceOptions {
  /// One axis or several. Negative axes count from the end. The default is all of them.
  PerAxis axes = {};
  /// Keeps each reduced axis, with size 1.
  bool keep_dims = false;
};

struct AxisOptions {
  /// A negative axis counts from the end.
  std::int64_t axis = -1;
};

CONVKIT_API Tensor sum(const Tensor& x, const ReduceOptions& options = {},
                       Context& context = default_context());
CONVKIT_API Tensor mean(const Tensor& x, const ReduceOptions& options = {},
                        Context& context = default_context());
/// Of any type. NaN where an element is. Ties share the gradient equally.
CONVKIT_API Tensor max(const Tensor& x, const ReduceOptions& options = {},
                       Context& context = default_context());
CONVKIT_API Tensor min(const Tensor& x, const ReduceOptions& options = {},
                       Context& context = default_context());

/// The int64 index of the first largest element, or of the first NaN. The axis is dropped.
CONVKIT_API Tensor argmax(const Tensor& x, const AxisOptions& options = {},
                          Context& context = default_context());
CONVKIT_API Tensor softmax(const Tensor& x, const AxisOptions& options = {},
                           Context& context = default_context());
CONVKIT_API Tensor log_softmax(const Tensor& x, const AxisOptions& options = {},
                               Context& context = default_context());
/// Joins tensors of one type, whose other axes match.
CONVKIT_API Tensor concat(const std::vector<Tensor>& tensors, const AxisOptions& options = {},
                          Context& context = default_context());

}  // namespace convkit
