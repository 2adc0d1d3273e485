#include "convkit/axis_ops.h"

#include <algorithm>

#include "autodiff/recording.h"
#include "core/tensor_state.h"
#include "primitives/checks.h"
#include "primitives/copy.h"
#include "primitives/einsum.h"
#include "primitives/reduce.h"
#include "primitives/softmax.h"
#include "primitives/views.h"

namespace convkit {

using namespace detail;

namespace {

Tensor reduce_axes(const char* name, Reduction reduction, const Tensor& x,
                   const ReduceOptions& options, Context& context) {
  return eager(name, context, [&](Eager& b) {
    const bool picks = reduction == Reduction::max || reduction == Reduction::min;
    const Shape& shape = view_of(x, "input").shape;
    const Dims axes = resolve_axes(options.axes.values(), shape.size());
    for (const Index axis : axes) {
      if (picks) check_not_empty(shape, static_cast<std::size_t>(axis));
    }
    const bool counts = reduction == Reduction::sum || reduction == Reduction::product;
    const DType dtype = picks || is_float(x.dtype()) ? x.dtype()
                        : counts                     ? DType::int64
                                                     : DType::float32;
    return b.apply(Reduce(reduction, axis_bits(axes), options.keep_dims), {b.cast(x, dtype)});
  });
}

/// Fails unless the options cut an axis of `length` into parts.
void check_parts(const SplitOptions& options, Index length) {
  if (options.size.has_value() != options.sizes.empty()) fail("needs either size or sizes");
  if (options.size) {
    if (*options.size < 1) fail("size must be at least 1, got {}", {*options.size});
    return;
  }
  Index total = 0;
  for (const Index size : options.sizes) {
    if (size < 0) fail("sizes must be 0 or more, got {}", {size});
    total = checked_add(total, std::min(size, length + 1));
  }
  if (total != length) fail("sizes must add up to the axis's length of {}", {length});
}

}  // namespace

Tensor sum(const Tensor& x, const ReduceOptions& options, Context& context) {
  return reduce_axes("sum", Reduction::sum, x, options, context);
}

Tensor mean(const Tensor& x, const ReduceOptions& options, Context& context) {
  return reduce_axes("mean", Reduction::mean, x, options, context);
}

Tensor max(const Tensor& x, const ReduceOptions& options, Context& context) {
  return reduce_axes("max", Reduction::max, x, options, context);
}

Tensor min(const Tensor& x, const ReduceOptions& options, Context& context) {
  return reduce_axes("min", Reduction::min, x, options, context);
}

Tensor prod(const Tensor& x, const ReduceOptions& options, Context& context) {
  return reduce_axes("prod", Reduction::product, x, options, context);
}

Tensor norm(const Tensor& x, const ReduceOptions& options, Context& context) {
  return reduce_axes("norm", Reduction::l2, x, options, context);
}

Tensor logsumexp(const Tensor& x, const ReduceOptions& options, Context& context) {
  return eager("logsumexp", context, [&](Eager& b) {
    const std::size_t rank = view_of(x, "input").rank();
    const unsigned axes = axis_bits(resolve_axes(options.axes.values(), rank));
    const Tensor y = log_sum_exp(b, is_float(x.dtype()) ? x : b.cast(x, DType::float32), axes);
    return options.keep_dims ? y : b.reshape(y, without_axes(y.shape(), axes));
  });
}

Tensor cumsum(const Tensor& x, const CumsumOptions& options, Context& context) {
  return eager("cumsum", context, [&](Eager& b) {
    const Tensor terms = is_float(view_of(x, "input").dtype) ? x : b.cast(x, DType::int64);
    return b.apply(CumSum(options.axis, options.exclusive, options.reverse), {terms});
  });
}

Tensor argmin(const Tensor& x, const AxisOptions& options, Context& context) {
  return eager("argmin", context, ArgMax(options.axis, false, false, true), {x});
}

Tensor argmax(const Tensor& x, const AxisOptions& options, Context& context) {
  return eager("argmax", context, ArgMax(options.axis, false), {x});
}

Tensor softmax(const Tensor& x, const AxisOptions& options, Context& context) {
  return eager("softmax", context, Softmax(options.axis, false), {x});
}

Tensor log_softmax(const Tensor& x, const AxisOptions& options, Context& context) {
  return eager("logSoftmax", context, Softmax(options.axis, true), {x});
}

Tensor concat(const std::vector<Tensor>& tensors, const AxisOptions& options, Context& context) {
  return eager("concat", context, Concat(options.axis), tensors);
}

Tensor stack(const std::vector<Tensor>& tensors, const StackOptions& options, Context& context) {
  return eager("stack", context, [&](Eager& b) { return b.stack(tensors, options.axis); });
}

std::vector<Tensor> split(const Tensor& x, const SplitOptions& options, Context& context) {
  std::vector<Tensor> parts;
  eager("split", context, [&](Eager& b) {
    const Shape& shape = view_of(x, "input").shape;
    const std::size_t axis = resolve_axis(options.axis, shape.size());
    check_parts(options, shape[axis]);
    Index start = 0;
    while (options.size ? parts.empty() || start < shape[axis]
                        : parts.size() < options.sizes.size()) {
      const Index size =
          options.size ? std::min(*options.size, shape[axis] - start) : options.sizes[parts.size()];
      parts.push_back(b.apply(Slice(axis, start, size, 1), {x}));
      start += size;
    }
    return Tensor();
  });
  return parts;
}

Tensor flip(const Tensor& x, const FlipOptions& options, Context& context) {
  return eager("flip", context, [&](Eager& b) {
    const Shape& shape = view_of(x, "input").shape;
    Tensor reversed = x;
    for (const Index axis : resolve_axes(options.axes.values(), shape.size()))
      reversed = b.slice(reversed, static_cast<std::size_t>(axis), {-1, INT64_MIN, -1});
    return b.apply(Cast(x.dtype()), {reversed});
  });
}

Tensor einsum(const std::string& equation, const std::vector<Tensor>& tensors, Context& context) {
  return eager("einsum", context, [&](Eager& b) {
    for (const Tensor& x : tensors) float_view(x, "each tensor");
    const Tensor y = detail::einsum(b, equation, tensors);
    const bool is_view = state_of(y).storage == state_of(tensors[0]).storage;
    return is_view ? b.apply(Cast(y.dtype()), {y}) : y;
  });
}

}  // namespace convkit
