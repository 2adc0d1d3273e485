#include "math/matmul.h"

#include "autodiff/tape.h"
#include "core/axes.h"
#include "core/engine.h"
#include "core/tensor_state.h"
#include "ops/arguments.h"
#include "ops/recorded.h"

namespace convkit {
namespace detail {
namespace {

Shape leading_axes(const Shape& shape) { return part(shape, 0, shape.size() - 2); }

View transposed(View view) {
  const std::size_t last = view.rank() - 1;
  std::swap(view.shape[last - 1], view.shape[last]);
  std::swap(view.strides[last - 1], view.strides[last]);
  return view;
}

Tensor product_of(Engine& engine, const View& a, const View& b) {
  Shape shape = broadcast_shapes(leading_axes(a.shape), leading_axes(b.shape));
  shape.push_back(a.shape[a.rank() - 2]);
  shape.push_back(b.shape.back());
  Tensor y = allocate(shape, a.dtype);
  multiply_matrices(engine, view_of(y), a, b);
  return y;
}

/// For tensors of rank 2 or more.
Tensor recorded_product(Engine& engine, const Tensor& a, const Tensor& b) {
  Tensor y = product_of(engine, view_of(a), view_of(b));
  if (!tracked({a, b})) return y;
  record(y, {a, b}, {tracked({b}) ? a : Tensor(), tracked({a}) ? b : Tensor()},
         [left = a.shape(), right = b.shape()](Backward& back) {
           const View& dy = view_of(back.grad);
           if (back.wants(0)) {
             const Tensor da = product_of(back.engine, dy, transposed(view_of(back.saved(1))));
             back.give(0, summed_to(back.engine, da, left, dy.dtype));
           }
           if (back.wants(1)) {
             const Tensor db = product_of(back.engine, transposed(view_of(back.saved(0))), dy);
             back.give(1, summed_to(back.engine, db, right, dy.dtype));
           }
         });
  return y;
}

Tensor multiply(Engine& engine, const Tensor& a, const Tensor& b, Context& context) {
  matching_view(b, "b", float_view(a, "a"), "a");
  const Shape& left = a.shape();
  const Shape& right = b.shape();
  if (left.empty() || right.empty()) {
    fail("a {} and b {} must each have an axis; to scale by a scalar, use mul", {left, right});
  }
  const Index depth = right[right.size() == 1 ? 0 : right.size() - 2];
  if (left.back() != depth) {
    fail("a {} has {} columns but b {} has {} rows{}",
         {left, left.back(), right, depth,
          right.size() == 2 && right[1] == left.back()
              ? "; for a PyTorch weight pass b.permute([1, 0])"
              : ""});
  }
  if (left.size() > 1 && right.size() > 2) return recorded_product(engine, a, b);

  // Against a single matrix, all the rows of `a` make one matrix.
  Shape shape = right.size() > 2 ? leading_axes(right) : std::span(left.data(), left.size() - 1);
  const Index rows = right.size() > 2 ? 1 : element_count(shape);
  if (right.size() > 1) shape.push_back(right.back());
  return recorded_product(engine, a.reshape({rows, depth}, context),
                          right.size() == 1 ? b.reshape({depth, 1}, context) : b)
      .reshape(shape, context);
}

}  // namespace
}  // namespace detail

Tensor matmul(const Tensor& a, const Tensor& b, Context& context) {
  return detail::entry("matmul", context, [&](detail::Engine& engine) {
    return detail::multiply(engine, a, b, context);
  });
}

}  // namespace convkit
