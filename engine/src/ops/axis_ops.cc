#include "convkit/axis_ops.h"

#include "autodiff/tape.h"
#include "core/axes.h"
#include "core/copy.h"
#include "core/engine.h"
#include "core/tensor_state.h"
#include "ops/arguments.h"
#include "ops/recorded.h"

namespace convkit {
namespace detail {
namespace {

void check_not_empty(const Shape& shape, std::size_t axis) {
  if (shape[axis] == 0) fail("axis {} of the input {} has no element to pick", {axis, shape});
}

Tensor reduce_axes(const char* name, Reduction reduction, const Tensor& x,
                   const ReduceOptions& options, Context& context) {
  return entry(name, context, [&](Engine& engine) {
    const bool picks = reduction == Reduction::max || reduction == Reduction::min;
    const Shape& shape = (picks ? view_of(x, "input") : float_view(x, "input")).shape;
    const Dims axes = resolve_axes(options.axes.values(), shape.size());
    Shape kept = shape;
    for (const Index axis : axes) {
      if (picks) check_not_empty(shape, static_cast<std::size_t>(axis));
      kept[static_cast<std::size_t>(axis)] = 1;
    }
    const Tensor y = reduced(engine, reduction, x, kept);
    return options.keep_dims ? y : y.reshape(without_axes(shape, axis_bits(axes)), context);
  });
}

void softmax_gradient(Backward& back, std::size_t axis, bool log) {
  Engine& engine = back.engine;
  const Tensor& y = back.saved(0);
  Shape kept = y.shape();
  kept[axis] = 1;
  // dx = t - softmax * Σ t, where t is dy, or dy * y without the logarithm.
  const Tensor terms = log ? back.grad : mapped(engine, ElementOp::mul, back.grad, y);
  const Tensor total = reduced(engine, Reduction::sum, terms, kept);
  const Step steps[] = {{ElementOp::exp},
                        {ElementOp::mul, view_of(total)},
                        {ElementOp::sub, view_of(terms), {}, true}};
  Tensor dx = back.spare();
  map(engine, view_of(dx), view_of(y), std::span(steps).subspan(log ? 0 : 1));
  back.give(0, std::move(dx));
}

Tensor normalize_exponentials(const char* name, const Tensor& x, Index given, bool log,
                              const Context& context) {
  return entry(name, context, [&](Engine& engine) {
    const View& input = float_view(x, "input");
    const std::size_t axis = resolve_axis(given, input.rank());
    Tensor y = allocate(input.shape, input.dtype);
    softmax_along(engine, view_of(y), input, axis, log);
    if (tracked({x})) {
      record(y, {x}, {y}, [axis, log](Backward& back) { softmax_gradient(back, axis, log); });
    }
    return y;
  });
}

Tensor find_largest(Engine& engine, const Tensor& x, Index given) {
  const View& input = view_of(x, "input");
  const std::size_t axis = resolve_axis(given, input.rank());
  check_not_empty(input.shape, axis);
  Tensor y = allocate(without_axes(input.shape, 1U << axis), DType::int64);
  Shape kept = input.shape;
  kept[axis] = 1;
  arg_max(engine, View::dense(view_of(y).data, DType::int64, kept), input, axis, false);
  record_opaque({y}, {x});
  return y;
}

Tensor join(Engine& engine, const std::vector<Tensor>& tensors, Index given) {
  if (tensors.empty()) fail("needs at least one tensor");
  const View& first = view_of(tensors[0], "each tensor");
  const std::size_t axis = resolve_axis(given, first.rank());
  std::vector<Index> starts = {0};
  Shape shape = first.shape;
  for (const Tensor& tensor : tensors) {
    const View& part = matching_view(tensor, "a later tensor", first, "the first");
    if (part.rank() == first.rank()) shape[axis] = part.shape[axis];
    if (part.shape != shape) {
      fail("tensor {} is {} but the first is {}; only axis {} may differ",
           {starts.size() - 1, part.shape, first.shape, axis});
    }
    starts.push_back(checked_add(starts.back(), part.shape[axis]));
  }
  shape[axis] = starts.back();
  const auto part_of = [axis, starts](const Tensor& whole, std::size_t i) {
    return view_of(whole).sliced(axis, starts[i], starts[i + 1] - starts[i]);
  };
  Tensor y = allocate(shape, first.dtype);
  for (std::size_t i = 0; i < tensors.size(); ++i) copy(engine, part_of(y, i), view_of(tensors[i]));
  if (tracked(tensors)) {
    record(y, tensors, {}, [part_of, count = tensors.size()](Backward& back) {
      for (std::size_t i = 0; i < count; ++i) back.give(i, alias(back.grad, part_of(back.grad, i)));
    });
  }
  return y;
}

}  // namespace
}  // namespace detail

Tensor sum(const Tensor& x, const ReduceOptions& options, Context& context) {
  return detail::reduce_axes("sum", detail::Reduction::sum, x, options, context);
}

Tensor mean(const Tensor& x, const ReduceOptions& options, Context& context) {
  return detail::reduce_axes("mean", detail::Reduction::mean, x, options, context);
}

Tensor max(const Tensor& x, const ReduceOptions& options, Context& context) {
  return detail::reduce_axes("max", detail::Reduction::max, x, options, context);
}

Tensor min(const Tensor& x, const ReduceOptions& options, Context& context) {
  return detail::reduce_axes("min", detail::Reduction::min, x, options, context);
}

Tensor argmax(const Tensor& x, const AxisOptions& options, Context& context) {
  return detail::entry("argmax", context, [&](detail::Engine& engine) {
    return detail::find_largest(engine, x, options.axis);
  });
}

Tensor softmax(const Tensor& x, const AxisOptions& options, Context& context) {
  return detail::normalize_exponentials("softmax", x, options.axis, false, context);
}

Tensor log_softmax(const Tensor& x, const AxisOptions& options, Context& context) {
  return detail::normalize_exponentials("logSoftmax", x, options.axis, true, context);
}

Tensor concat(const std::vector<Tensor>& tensors, const AxisOptions& options, Context& context) {
  return detail::entry("concat", context, [&](detail::Engine& engine) {
    return detail::join(engine, tensors, options.axis);
  });
}

}  // namespace convkit
