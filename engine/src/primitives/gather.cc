#include "primitives/gather.h"

#include "core/copy.h"
#include "core/tensor_state.h"
#include "math/top_k.h"
#include "primitives/backward.h"
#include "primitives/prepared.h"
#include "primitives/reach.h"

namespace convkit::detail {
namespace {

using Op = ElementOp;

Shape list_shape(Indexing indexing, Views inputs) {
  const View& table = inputs.required(0);
  const View& indices = inputs.required(1, "indices");
  if (is_float(indices.dtype) || indices.dtype == DType::boolean) {
    fail("indices are {}, not integers", {indices.dtype});
  }
  resolve_axis(static_cast<Index>(indexing.axis), table.rank());
  return indexing.list_shape(table.shape, indices.shape);
}

std::optional<EvenIndices> find_even(PreparedCache& cache, Indexing indexing, Inputs inputs) {
  if (is_placeholder(inputs[1]) || inputs[0].size() == 0) return std::nullopt;
  return EvenIndices::find(cache.engine(), indexing, inputs[0].shape(), view_of(inputs[1]));
}

}  // namespace

Types Gather::infer(Views inputs) const {
  const Shape shape = list_shape({kind, axis}, inputs);
  return {{inputs[0].dtype, shape}};
}

void Gather::eval(Engine& engine, Views inputs, Views outputs) const {
  if (even) return copy(engine, outputs[0], even->list_in(inputs[0], outputs[0].shape));
  gather(engine, {kind, axis}, outputs[0], inputs[0], inputs[1]);
}

std::shared_ptr<const Primitive> Gather::prepare(PreparedCache& cache, Inputs inputs) const {
  Gather prepared = *this;
  prepared.even = find_even(cache, {kind, axis}, inputs);
  return prepared.even ? prepared.clone() : nullptr;
}

void Gather::vjp(Backward& back) const {
  if (!back.wants(0)) return;
  const Value zeros = back.b.filled(0, back.dtype(), back.shape());
  back.give(0, back.b.apply(Scatter(axis, kind, ScatterReduction::add),
                            {zeros, back.input(1), back.grad()}));
}

Types Scatter::infer(Views inputs) const {
  const Shape expected = list_shape({kind, axis}, inputs);
  const View& updates = inputs.matching(2, "updates", inputs[0]);
  if (updates.shape != expected) {
    fail("updates must have shape {}, got {}", {expected, updates.shape});
  }
  return {{inputs[0].dtype, inputs[0].shape}};
}

void Scatter::eval(Engine& engine, Views inputs, Views outputs) const {
  const View& y = outputs[0];
  if (y.data != inputs[0].data) copy(engine, y, inputs[0]);
  if (even) {
    // Where indices repeat, the order of the updates matters.
    const View target = even->list_in(y, inputs[2].shape);
    if (!overlaps_itself(target)) return copy(engine, target, inputs[2]);
  }
  scatter(engine, {kind, axis}, reduction, y, inputs[1], inputs[2]);
}

std::shared_ptr<const Primitive> Scatter::prepare(PreparedCache& cache, Inputs inputs) const {
  if (reduction != ScatterReduction::none) return nullptr;
  Scatter prepared = *this;
  prepared.even = find_even(cache, {kind, axis}, inputs);
  return prepared.even ? prepared.clone() : nullptr;
}

Saved Scatter::saved(OperandSet /*wanted*/) const {
  if (reduction <= ScatterReduction::add) return {operand_bit(1)};
  return {kAllOperands, kAllOperands};
}

void Scatter::vjp(Backward& back) const {
  Builder& b = back.b;
  const Value& grad = back.grad();
  const DType dtype = back.dtype();
  const auto gathered = [&](const Value& table) {
    return b.apply(Gather(axis, kind), {table, back.input(1)});
  };
  const auto scattered = [&](ScatterReduction how, const Value& table, const Value& updates) {
    return b.apply(Scatter(axis, kind, how), {table, back.input(1), updates});
  };
  const auto equal = [&](const Value& x, const Operand& y) {
    return b.cast(b.map(Op::equal, x, y), dtype);
  };

  if (reduction <= ScatterReduction::add) {
    if (back.wants(2)) back.give(2, gathered(grad));
    if (!back.wants(0)) return;
    if (reduction == ScatterReduction::add) return back.give(0, grad);
    return back.give(0, scattered(reduction, grad, b.filled(0, dtype, back.shape(2))));
  }
  const Value& table = back.input(0);
  const Value& updates = back.input(2);
  if (reduction == ScatterReduction::mul) {
    // An update's gradient is the product of the other factors. Dividing it out of the whole
    // product fails for a zero, so zeros are counted and replaced by ones.
    const Value is_zero = equal(updates, 0.0);
    const Value factors = b.map(Op::add, updates, is_zero);
    const Value zeros = scattered(ScatterReduction::add, b.filled(0, dtype, back.shape()), is_zero);
    const Value product = gathered(scattered(reduction, b.map(Op::mul, grad, table), factors));
    back.give(0, scattered(reduction, grad, updates));
    return back.give(
        2, b.map(Op::mul, b.map(Op::div, product, factors), equal(gathered(zeros), is_zero)));
  }
  // The elements that equal the minimum or maximum share its gradient.
  const Value table_wins = equal(table, back.output());
  const Value update_wins = equal(updates, gathered(back.output()));
  const Value share =
      b.map(Op::div, grad, scattered(ScatterReduction::add, table_wins, update_wins));
  back.give(0, b.map(Op::mul, share, table_wins));
  back.give(2, b.map(Op::mul, gathered(share), update_wins));
}

Types TopK::infer(Views inputs) const {
  const View& x = inputs.required(0);
  if (k < 0 || k > x.shape[axis]) {
    fail("k must be from 0 to {}, the size of axis {}, got {}", {x.shape[axis], axis, k});
  }
  Shape shape = x.shape;
  shape[axis] = k;
  return {{x.dtype, shape}, {DType::int64, shape}};
}

void TopK::eval(Engine& engine, Views inputs, Views outputs) const {
  top_k(engine, outputs[0], outputs[1], inputs[0], axis, largest);
}

void TopK::vjp(Backward& back) const {
  if (!back.grad()) return;
  const Value zeros = back.b.filled(0, back.dtype(), back.shape());
  back.give(0, back.b.apply(Scatter(axis, Indexing::Kind::elements, ScatterReduction::none),
                            {zeros, back.output(1), back.grad()}));
}

bool Gather::reach(ReachFinder& rows) const {
  if (kind == Indexing::Kind::elements) {
    return rows.from != axis && rows.inputs[0].shape[rows.from] == rows.shape[rows.from] &&
           rows.align(0);
  }
  if (rows.reach.main == 1) rows.reach.axis += axis;
  if (rows.reach.main == 0 && rows.from > axis) rows.reach.axis += rows.inputs[1].rank() - 1;
  return kind == Indexing::Kind::slices &&
         (rows.reach.main == 1 || (rows.from != axis && rows.first_alone(2)));
}

bool TopK::reach(ReachFinder& rows) const { return rows.acts_on(1U << axis); }

}  // namespace convkit::detail
