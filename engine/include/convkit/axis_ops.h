// Operators along axes: reductions, softmax and joining. Negative axes count from the end.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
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

struct CumsumOptions {
  std::int64_t axis = -1;
  /// Leaves each element out of its own sum.
  bool exclusive = false;
  /// Sums from the end of the axis.
  bool reverse = false;
};

struct FlipOptions {
  PerAxis axes = {};
};

struct StackOptions {
  /// The new axis's place in the result. A negative one counts from the end.
  std::int64_t axis = 0;
};

struct SplitOptions {
  /// The axis to cut. A negative one counts from the end.
  std::int64_t axis = -1;
  /// The length of each part. The last one may be shorter. Give either this or `sizes`.
  std::optional<std::int64_t> size = {};
  /// The lengths of the parts, which add up to that of the axis.
  std::vector<std::int64_t> sizes = {};
};

CONVKIT_API Tensor sum(const Tensor& x, const ReduceOptions& options = {},
                       Context& context = default_context());
CONVKIT_API Tensor mean(const Tensor& x, const ReduceOptions& options = {},
                        Context& context = default_context());

// The parentheses keep the `max` and `min` macros of windows.h from expanding.

/// Of any type. NaN where an element is. Ties share the gradient equally.
CONVKIT_API Tensor(max)(const Tensor& x, const ReduceOptions& options = {},
                        Context& context = default_context());
CONVKIT_API Tensor(min)(const Tensor& x, const ReduceOptions& options = {},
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
/// Joins tensors of one type and shape along a new axis.
CONVKIT_API Tensor stack(const std::vector<Tensor>& tensors, const StackOptions& options = {},
                         Context& context = default_context());
/// Cuts `x` into views.
CONVKIT_API std::vector<Tensor> split(const Tensor& x, const SplitOptions& options,
                                      Context& context = default_context());
/// A copy with the order of the elements reversed along `axes`.
CONVKIT_API Tensor flip(const Tensor& x, const FlipOptions& options = {},
                        Context& context = default_context());

/// The int64 index of the first smallest element, or of the first NaN. The axis is dropped.
CONVKIT_API Tensor argmin(const Tensor& x, const AxisOptions& options = {},
                          Context& context = default_context());
/// The product along `axes`.
CONVKIT_API Tensor prod(const Tensor& x, const ReduceOptions& options = {},
                        Context& context = default_context());
/// The Euclidean norm along `axes`.
CONVKIT_API Tensor norm(const Tensor& x, const ReduceOptions& options = {},
                        Context& context = default_context());
/// `log(sum(exp(x)))` along `axes`, without overflow.
CONVKIT_API Tensor logsumexp(const Tensor& x, const ReduceOptions& options = {},
                             Context& context = default_context());
/// The running sum along an axis. Floats keep their type, and integers and bools give int64.
CONVKIT_API Tensor cumsum(const Tensor& x, const CumsumOptions& options = {},
                          Context& context = default_context());
/// Sums of products in Einstein's notation, such as "bij,bjk->bik", from left to right.
CONVKIT_API Tensor einsum(const std::string& equation, const std::vector<Tensor>& tensors,
                          Context& context = default_context());

}  // namespace convkit
