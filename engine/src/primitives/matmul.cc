#include "primitives/matmul.h"

#include "math/map.h"
#include "math/matmul.h"
#include "primitives/backward.h"
#include "primitives/reach.h"

namespace convkit::detail {
namespace {

Shape leading_axes(const Shape& shape) { return part(shape, 0, shape.size() - 2); }

void check_depth(const Shape& left, const Shape& right) {
  if (left.empty() || right.empty()) {
    fail("a {} and b {} must each have an axis; to scale by a scalar, use mul", {left, right});
  }
  const Index depth = right[right.size() == 1 ? 0 : right.size() - 2];
  if (left.back() == depth) return;
  const bool seems_transposed = right.size() == 2 && right[1] == left.back();
  fail("a {} has {} columns but b {} has {} rows{}",
       {left, left.back(), right, depth,
        seems_transposed ? "; for a PyTorch weight pass b.permute([1, 0])" : ""});
}

Value transposed(Builder& b, const Value& x) {
  Dims axes = identity_axes(x.shape().size());
  std::swap(axes[axes.size() - 2], axes[axes.size() - 1]);
  return b.permute(x, axes);
}

/// All the rows of `x` as one matrix.
Value as_rows(Builder& b, const Value& x) {
  const Shape& shape = x.shape();
  return b.reshape(x, {element_count(part(shape, 0, shape.size() - 1)), shape.back()});
}

}  // namespace

Types MatMul::infer(Views inputs) const {
  const View& a = inputs.required(0, "a");
  const View& b = inputs.matching(1, "b", a, "a");
  check_depth(a.shape, b.shape);
  return {{a.dtype, joined(broadcast_shapes(leading_axes(a.shape), leading_axes(b.shape)),
                           {a.shape[a.rank() - 2], b.shape.back()})}};
}

void MatMul::eval(Engine& engine, Views inputs, Views outputs) const {
  const View& a = inputs[0];
  const View& y = outputs[0];
  if (inputs[1].rank() == 2 && a.rank() > 2 && y.size() > 0) {
    // Against a single matrix, all the rows of `a` make one matrix.
    const Index rows = y.size() / y.shape.back();
    const std::optional<View> left = a.reshaped({rows, a.shape.back()});
    const std::optional<View> result = y.reshaped({rows, y.shape.back()});
    if (left && result) return multiply_matrices(engine, *result, *left, inputs[1]);
  }
  multiply_matrices(engine, y, a, inputs[1]);
}

// The gradient of each side reads the other side.
double MatMul::flops(Views inputs, const Shape& result) const {
  return 2 * static_cast<double>(element_count(result)) *
         static_cast<double>(inputs[0].shape.back());
}

Saved MatMul::saved(OperandSet wanted) const { return {(wanted & 1U) << 1U | (wanted >> 1U & 1U)}; }

void MatMul::vjp(Backward& back) const {
  Builder& b = back.b;
  const Value& dy = back.grad();
  if (back.wants(0)) {
    back.give(0, b.sum_to(b.apply(*this, {dy, transposed(b, back.input(1))}), *back.type(0)));
  }
  if (!back.wants(1)) return;
  const bool is_matrix = back.shape(1).size() == 2;
  const Value left = transposed(b, is_matrix ? as_rows(b, back.input(0)) : back.input(0));
  back.give(1, b.sum_to(b.apply(*this, {left, is_matrix ? as_rows(b, dy) : dy}), *back.type(1)));
}

Value Builder::matmul(const Value& a, const Value& b) {
  check_depth(a.shape(), b.shape());
  const bool row = a.shape().size() == 1;
  const bool column = b.shape().size() == 1;
  const Value y = apply(
      MatMul(), {row ? reshape(a, {1, a.size()}) : a, column ? reshape(b, {b.size(), 1}) : b});
  const unsigned added = (row ? 1U : 0U) | (column ? 2U : 0U);
  return reshape(y, without_axes(y.shape(), added << (y.shape().size() - 2)));
}

bool MatMul::reach(ReachFinder& rows) const {
  const std::size_t from_end = rows.input().size() - rows.from;
  if (from_end > 2) return rows.broadcasts();
  rows.reach.axis = rows.shape.size() - from_end;
  return from_end == 2 ? rows.first_alone(2) : rows.reach.main == 1;
}

}  // namespace convkit::detail
