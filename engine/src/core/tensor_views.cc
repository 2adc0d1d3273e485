// Tensors made from other tensors: views and copies.
#include <algorithm>

#include "autodiff/tape.h"
#include "convkit/tensor.h"
#include "core/axes.h"
#include "core/copy.h"
#include "core/engine.h"
#include "core/tensor_state.h"

namespace convkit {

using namespace detail;

namespace {

/// `shape` with its -1, if any, replaced so that it holds `view`'s elements.
Shape fitted(const Shape& shape, const View& view) {
  Shape result = shape;
  Index* open = std::find(result.begin(), result.end(), -1);
  if (open != result.end()) {
    if (std::ranges::count(shape, -1) > 1) fail("shape {} may have only one -1", {shape});
    *open = 1;
    const Index known = element_count(result);
    if (known == 0) fail("shape {} leaves its -1 undetermined", {shape});
    *open = view.size() / known;
  }
  if (element_count(result) != view.size()) {
    fail("shape {} does not fit the {} elements of a tensor of shape {}",
         {shape, view.size(), view.shape});
  }
  return result;
}

}  // namespace

Tensor Tensor::reshape(const Shape& shape, Context& context) const {
  return entry("reshape", context, [&](Engine& engine) {
    const View& view = view_of(*this);
    const Shape target = fitted(shape, view);
    const std::optional<View> same = view.reshaped(target);
    const Tensor base = same ? *this : copy_of(engine, view, view.dtype);
    Tensor result = alias(base, same ? *same : View::dense(view_of(base).data, view.dtype, target));
    if (tracked({*this})) {
      record(result, {*this}, {}, [input = view.shape](Backward& back) {
        back.give(0, back.grad.reshape(input, back.context));
      });
    }
    return result;
  });
}

Tensor Tensor::permute(const Dims& axes) const {
  Tensor result;
  run_named("permute", [&] {
    const View& view = view_of(*this);
    Dims order;
    for (const Index axis : axes) {
      const auto resolved = static_cast<Index>(resolve_axis(axis, view.rank()));
      if (std::find(order.begin(), order.end(), resolved) == order.end()) order.push_back(resolved);
    }
    if (axes.size() != view.rank() || order.size() != view.rank()) {
      fail("axes {} must name each axis of shape {} once", {axes, view.shape});
    }
    result = alias(*this, view.permuted(order));
    if (!tracked({*this})) return;
    record(result, {*this}, {},
           [order](Backward& back) { back.give(0, back.grad.permute(inverse_axes(order))); });
  });
  return result;
}

Tensor Tensor::slice(std::int64_t axis, std::int64_t start, std::int64_t stop,
                     std::int64_t step) const {
  Tensor result;
  run_named("slice", [&] {
    const View& view = view_of(*this);
    const std::size_t along = resolve_axis(axis, view.rank());
    if (step < 1) fail("step must be at least 1, got {}", {step});
    const Index size = view.shape[along];
    const auto bounded = [&](Index at) {
      return std::clamp<Index>(at < 0 ? at + size : at, 0, size);
    };
    const Index count = ceil_div(std::max<Index>(bounded(stop) - bounded(start), 0), step);
    result = alias(*this, view.sliced(along, bounded(start), count, step));
    if (!tracked({*this})) return;
    record(result, {*this}, {},
           [input = view.shape, along, first = bounded(start), count, step](Backward& back) {
             Tensor whole = zeros(input, back.grad.dtype(), back.context);
             copy(back.engine, view_of(whole).sliced(along, first, count, step),
                  view_of(back.grad));
             back.give(0, std::move(whole));
           });
  });
  return result;
}

Tensor Tensor::clone(Context& context) const {
  return entry("clone", context, [&](Engine&) { return cast(dtype(), context); });
}

Tensor Tensor::cast(DType dtype, Context& context) const {
  return entry("cast", context, [&](Engine& engine) {
    Tensor result = copy_of(engine, view_of(*this), dtype);
    if (!tracked({*this})) return result;
    const auto cast_back = [input = this->dtype()](Backward& back) {
      const bool same = back.grad.dtype() == input;
      back.give(0, same ? back.grad : copy_of(back.engine, view_of(back.grad), input));
    };
    record(result, {*this}, {}, is_float(dtype) ? cast_back : Gradient());
    return result;
  });
}

Tensor Tensor::contiguous(Context& context) const {
  return entry("contiguous", context, [&](Engine&) {
    return view_of(*this).is_dense() ? reshape(shape(), context) : clone(context);
  });
}

}  // namespace convkit
