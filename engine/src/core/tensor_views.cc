// Tensors made from other tensors: views and copies.
#include <algorithm>

#include "convkit/tensor.h"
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
    if (const std::optional<View> same = view.reshaped(target)) return alias(*this, *same);
    const Tensor dense = copy_of(engine, view, view.dtype);
    return alias(dense, View::dense(view_of(dense).data, view.dtype, target));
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
  });
  return result;
}

Tensor Tensor::clone(Context& context) const {
  return entry("clone", context, [&](Engine&) { return cast(dtype(), context); });
}

Tensor Tensor::cast(DType dtype, Context& context) const {
  return entry("cast", context,
               [&](Engine& engine) { return copy_of(engine, view_of(*this), dtype); });
}

Tensor Tensor::contiguous(Context& context) const {
  return entry("contiguous", context, [&](Engine&) {
    return view_of(*this).is_dense() ? reshape(shape(), context) : clone(context);
  });
}

}  // namespace convkit
