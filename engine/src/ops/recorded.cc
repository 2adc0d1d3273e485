#include "ops/recorded.h"

#include <algorithm>

#include "autodiff/tape.h"
#include "core/engine.h"
#include "core/tensor_state.h"

namespace convkit::detail {
namespace {

Tensor reduction_gradient(Backward& back, Reduction reduction, const Shape& shape) {
  Engine& engine = back.engine;
  if (reduction == Reduction::sum) return repeated(back.grad, shape);
  if (reduction == Reduction::mean) {
    const Index length = element_count(shape) / std::max<Index>(back.grad.size(), 1);
    return repeated(mapped(engine, ElementOp::div, back.grad, static_cast<double>(length)), shape);
  }
  const Tensor& x = back.saved(0);
  const Tensor& y = back.saved(1);
  if (reduction == Reduction::l2) {
    const Tensor ratio = mapped(engine, ElementOp::div, back.grad, y);
    return mapped(engine, ElementOp::mul, x, mapped(engine, ElementOp::where, y, ratio, 0.0));
  }
  const Tensor ties = allocate(shape, compute_type(x.dtype()));
  map(engine, view_of(ties), ElementOp::equal, view_of(x), view_of(y));
  const Tensor each =
      mapped(engine, ElementOp::div, back.grad, reduced(engine, Reduction::sum, ties, y.shape()));
  return mapped(engine, ElementOp::mul, each, ties);
}

}  // namespace

Tensor reduced(Engine& engine, Reduction reduction, const Tensor& x, const Shape& kept) {
  Tensor y = allocate(kept, x.dtype());
  reduce(engine, reduction, view_of(y), view_of(x));
  if (tracked({x})) {
    const bool linear = reduction == Reduction::sum || reduction == Reduction::mean;
    record(y, {x}, {linear ? Tensor() : x, linear ? Tensor() : y},
           [reduction, shape = x.shape()](Backward& back) {
             back.give(0, reduction_gradient(back, reduction, shape));
           });
  }
  return y;
}

Tensor padded(Engine& engine, const Tensor& x, const Dims& before, const Dims& after, PadMode mode,
              double value) {
  Shape shape = x.shape();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Index size = shape[axis];
    const bool too_short = before[axis] < -size || after[axis] < -size;
    const Index left =
        too_short ? -1 : size + std::min<Index>(before[axis], 0) + std::min<Index>(after[axis], 0);
    const Index added =
        checked_add(std::max<Index>(before[axis], 0), std::max<Index>(after[axis], 0));
    if (left < 0 || (left == 0 && added > 0 && mode != PadMode::constant)) {
      fail("padding [{}, {}] leaves {} of axis {} of the input {}",
           {before[axis], after[axis], left < 0 ? "less than nothing" : "nothing to repeat", axis,
            x.shape()});
    }
    shape[axis] = checked_add(left, added);
  }
  Tensor y = allocate(shape, x.dtype());
  pad_into(engine, view_of(y), view_of(x), before, mode, value);
  if (tracked({x})) {
    record(y, {x}, {}, [before, mode, input = x.shape()](Backward& back) {
      Tensor dx = allocate(input, back.grad.dtype());
      pad_adjoint(back.engine, view_of(dx), view_of(back.grad), before, mode);
      back.give(0, std::move(dx));
    });
  }
  return y;
}

Tensor resampled(Engine& engine, const Resampling& how, const Tensor& x, const Shape& shape) {
  Tensor y = allocate(shape, x.dtype());
  if (x.size() == 0 && y.size() > 0) {
    fail("the input {} is empty, so it cannot be resized to {}", {x.shape(), shape});
  }
  resample(engine, how, view_of(y), view_of(x));
  if (tracked({x})) {
    record(y, {x}, {}, [how, input = x.shape()](Backward& back) {
      Tensor dx = allocate(input, back.grad.dtype());
      resample_adjoint(back.engine, how, view_of(dx), view_of(back.grad));
      back.give(0, std::move(dx));
    });
  }
  return y;
}

Tensor repeated(const Tensor& x, const Shape& shape) {
  element_count(shape);
  Tensor y = alias(x, view_of(x).broadcast(shape));
  if (tracked({x})) {
    record(y, {x}, {}, [input = x.shape()](Backward& back) {
      back.give(0, summed_to(back.engine, back.grad, input, back.grad.dtype()));
    });
  }
  return y;
}

Tensor summed_to(Engine& engine, const Tensor& x, const Shape& shape, DType dtype) {
  const View& from = view_of(x);
  if (from.shape == shape && from.dtype == dtype) return x;
  Tensor y = allocate(shape, dtype);
  Shape kept;
  while (kept.size() + shape.size() < from.rank()) kept.push_back(1);
  for (const Index size : shape) kept.push_back(size);
  reduce(engine, Reduction::sum, View::dense(view_of(y).data, dtype, kept), from);
  return y;
}

}  // namespace convkit::detail
