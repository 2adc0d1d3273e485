#include "convkit/axis_ops.h"

#include "autodiff/recording.h"
#include "core/tensor_state.h"
#include "primitives/checks.h"
#include "primitives/copy.h"
#include "primitives/reduce.h"
#include "primitives/softmax.h"

namespace convkit {

using namespace detail;

namespace {

Tensor reduce_axes(const char* name, Reduction reduction, const Tensor& x,
                   const ReduceOptions& options, Context& context) {
  return eager(name, context, [&](Eager& b) {
    const bool picks = reduction == Reduction::max || reduction == Reduction::min;
    const Shape& shape = (picks ? view_of(x, "input") : float_view(x, "input")).shape;
    const Dims axes = resolve_axes(options.axes.values(), shape.size());
    for (const Index axis : axes) {
      if (picks) check_not_empty(shape, static_cast<std::size_t>(axis));
    }
    return b.apply(Reduce(reduction, axis_bits(axes), options.keep_dims), {x});
  });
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

}  // namespace convkit
