#include "primitives/reduce.h"

#include "primitives/backward.h"

namespace convkit::detail {
namespace {

using Op = ElementOp;

/// The result `y` of a reduction of `rank` axes, with the reduced ones in their places.
View with_kept_axes(const View& y, std::size_t rank, unsigned axes) {
  if (y.rank() == rank) return y;
  Dims order;
  for (Index next = 0; order.size() < rank;) {
    order.push_back((axes >> order.size() & 1U) != 0 ? -1 : next++);
  }
  return y.permuted(order);
}

}  // namespace

Shape with_unit_axes(Shape shape, unsigned axes) {
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if ((axes >> i & 1U) != 0) shape[i] = 1;
  }
  return shape;
}

void check_not_empty(const Shape& shape, std::size_t axis) {
  if (shape[axis] == 0) fail("axis {} of the input {} has no element to pick", {axis, shape});
}

Types Reduce::infer(Views inputs) const {
  const View& x = inputs.required(0);
  return {{dtype.value_or(x.dtype),
           keep_dims ? with_unit_axes(x.shape, axes) : without_axes(x.shape, axes)}};
}

void Reduce::eval(Engine& engine, Views inputs, Views outputs) const {
  reduce(engine, reduction, with_kept_axes(outputs[0], inputs[0].rank(), axes), inputs[0]);
}

Saved Reduce::saved(OperandSet /*wanted*/) const {
  const bool linear = reduction == Reduction::sum || reduction == Reduction::mean;
  return linear ? Saved() : Saved{1, 1};
}

void Reduce::vjp(Backward& back) const {
  Builder& b = back.b;
  const Shape& shape = back.shape();
  const Shape kept = with_unit_axes(shape, axes);
  const Value dy = b.cast(b.reshape(back.grad(), kept), back.dtype());
  if (reduction == Reduction::sum) return back.give(0, b.broadcast(dy, shape));
  if (reduction == Reduction::mean) {
    const Index length = element_count(shape) / std::max<Index>(dy.size(), 1);
    return back.give(0, b.broadcast(b.map(Op::div, dy, static_cast<double>(length)), shape));
  }
  const Value& x = back.input(0);
  const Value y = b.reshape(back.output(), kept);
  if (reduction == Reduction::l2) {
    return back.give(0, b.map(Op::mul, x, b.map(Op::where, y, b.map(Op::div, dy, y), 0.0)));
  }
  if (reduction != Reduction::max && reduction != Reduction::min) back.refuse();
  // Ties share the gradient equally.
  const MapStep is_extreme = {Op::equal, y};
  const Value ties = b.map_chain(x, {&is_extreme, 1}, compute_type(x.dtype()));
  back.give(0, b.map(Op::mul, b.map(Op::div, dy, b.reduce(Reduction::sum, ties, axes)), ties));
}

Types ArgMax::infer(Views inputs) const {
  const View& x = inputs.required(0);
  const std::size_t along = resolve_axis(axis, x.rank());
  check_not_empty(x.shape, along);
  const unsigned axes = 1U << along;
  return {{DType::int64, keep_dims ? with_unit_axes(x.shape, axes) : without_axes(x.shape, axes)}};
}

void ArgMax::eval(Engine& engine, Views inputs, Views outputs) const {
  const std::size_t rank = inputs[0].rank();
  const std::size_t along = resolve_axis(axis, rank);
  arg_max(engine, with_kept_axes(outputs[0], rank, 1U << along), inputs[0], along, last);
}

void ArgMax::vjp(Backward& back) const { back.refuse(); }

}  // namespace convkit::detail
