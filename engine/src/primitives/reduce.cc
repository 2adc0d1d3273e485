#include "primitives/reduce.h"

#include "math/scan.h"
#include "primitives/backward.h"
#include "primitives/reach.h"
#include "primitives/views.h"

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

/// For each element, the product of the others along `axes`. It never divides by 0.
Value product_of_others(Builder& b, const Value& x, unsigned axes) {
  const MapStep is_zero = {Op::equal, 0.0};
  const Value zeros = b.map_chain(x, {&is_zero, 1}, compute_type(x.dtype()));
  const Value nonzero = b.map(Op::add, x, zeros);
  const Value quotient = b.map(Op::div, b.reduce(Reduction::product, nonzero, axes), nonzero);
  return b.map(Op::gate_below, quotient,
               b.map(Op::sub, b.reduce(Reduction::sum, zeros, axes), zeros), 1.0);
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
  if (reduction == Reduction::product)
    return back.give(0, b.map(Op::mul, product_of_others(b, x, axes), dy));
  const Value y = b.reshape(back.output(), kept);
  if (reduction == Reduction::l2) {
    return back.give(0, b.map(Op::mul, x, b.map(Op::where, y, b.map(Op::div, dy, y), 0.0)));
  }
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
  (smallest ? arg_min : arg_max)(engine, with_kept_axes(outputs[0], rank, 1U << along), inputs[0],
                                 along, last);
}

void ArgMax::vjp(Backward& back) const { back.refuse(); }

Types CumSum::infer(Views inputs) const {
  const View& x = inputs.required(0);
  resolve_axis(axis, x.rank());
  return {{x.dtype, x.shape}};
}

void CumSum::eval(Engine& engine, Views inputs, Views outputs) const {
  cumulative_sum(engine, outputs[0], inputs[0], resolve_axis(axis, inputs[0].rank()), exclusive,
                 reverse);
}

void CumSum::vjp(Backward& back) const {
  back.give(0, back.b.apply(CumSum(axis, exclusive, !reverse), {back.grad()}));
}

Value log_sum_exp(Builder& b, const Value& x, unsigned axes) {
  // Subtracting the largest element prevents overflow. An infinite one would give NaN, so it is
  // replaced by 0.
  const Value wide = b.cast(x, compute_type(x.dtype()));
  const Value largest = b.reduce(Reduction::max, b.apply(Detach(), {wide}), axes);
  const Value shift = b.map(Op::where, b.map(Op::is_inf, largest), 0.0, largest);
  const Value sum = b.reduce(Reduction::sum, b.map(Op::exp, b.map(Op::sub, wide, shift)), axes);
  return b.cast(b.map(Op::add, b.map(Op::log, sum), shift), x.dtype());
}

bool Reduce::reach(ReachFinder& rows) const { return rows.acts_on(axes); }

bool ArgMax::reach(ReachFinder& rows) const { return rows.acts_on(rows.bit_of(axis)); }

bool CumSum::reach(ReachFinder& rows) const { return rows.acts_on(rows.bit_of(axis)); }

}  // namespace convkit::detail
