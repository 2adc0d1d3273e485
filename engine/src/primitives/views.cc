#include "primitives/views.h"

#include <algorithm>
#include <cstdlib>

#include "core/copy.h"
#include "math/map.h"
#include "math/staging_buffer.h"
#include "primitives/backward.h"
#include "primitives/reach.h"

namespace convkit::detail {
namespace {

/// Evaluates a view by copying it, for a caller that has memory of its own for the result.
void copy_view(const Primitive& primitive, Engine& engine, const View& x, const View& y) {
  Index offset = 0;
  View view = *primitive.view(x, y.shape, offset);
  view.data = view.at(offset);
  copy(engine, y, view);
}

}  // namespace

Dims Permute::order() const {
  Dims order = axes;
  for (Index& axis : order) axis += axis < 0 ? std::ssize(axes) : 0;
  return order;
}

Types Permute::infer(Views inputs) const {
  const View& x = inputs.required(0, "tensor");
  Type type = {x.dtype};
  unsigned seen = 0;
  for (const Index given : axes) {
    const std::size_t axis = resolve_axis(given, x.rank());
    seen |= 1U << axis;
    type.shape.push_back(x.shape[axis]);
  }
  if (axes.size() != x.rank() || seen + 1 != 1U << x.rank()) {
    fail("axes {} must name each axis of shape {} once", {axes, x.shape});
  }
  return {type};
}

std::optional<View> Permute::view(const View& x, const Shape&, Index&) const {
  return x.permuted(order());
}

void Permute::eval(Engine& engine, Views inputs, Views outputs) const {
  copy_view(*this, engine, inputs[0], outputs[0]);
}

void Permute::vjp(Backward& back) const {
  back.give(0, back.b.permute(back.grad(), inverse_axes(order())));
}

Slice::Slice(std::size_t axis, const SliceBounds& bounds, Index size)
    : axis(axis), step(std::clamp(bounds.step, -size - 1, size + 1)), bounds(bounds) {
  const auto place = [&](Index bound, Index lowest) {
    return std::max(lowest, std::min(bound < 0 ? bound + size : bound, step > 0 ? size : size - 1));
  };
  start = place(bounds.start, 0);
  const Index stop = place(bounds.stop, step > 0 ? 0 : -1);
  const Index distance = size == 0 ? 0 : step > 0 ? stop - start : start - stop;
  count = ceil_div(std::max<Index>(distance, 0), std::abs(step));
  if (count == 0) start = 0;
  if (count <= 1) step = 1;
}

Types Slice::infer(Views inputs) const {
  const View& x = inputs.required(0, "tensor");
  Type type = {x.dtype, x.shape};
  Index& size = type.shape[resolve_axis(static_cast<Index>(axis), x.rank())];
  const Index last = checked_add(start, checked_mul(count - 1, step));
  if (count < 0 || (count > 0 && (std::min(start, last) < 0 || std::max(start, last) >= size))) {
    fail("elements {} to {} are outside axis {} of {}", {start, last, axis, x.shape});
  }
  size = count;
  return {type};
}

std::optional<View> Slice::view(const View& x, const Shape& shape, Index& offset) const {
  if (element_count(shape) > 0) offset = start * x.strides[axis];
  return x.sliced(axis, 0, count, step);
}

void Slice::eval(Engine& engine, Views inputs, Views outputs) const {
  copy_view(*this, engine, inputs[0], outputs[0]);
}

void Slice::vjp(Backward& back) const { back.give_slice(*this, back.grad()); }

Types SliceGradient::infer(Views inputs) const { return {{inputs[0].dtype, shape}}; }

void SliceGradient::eval(Engine& engine, Views inputs, Views outputs) const {
  fill(engine, outputs[0], 0);
  for (std::size_t i = 0; i < slices.size(); ++i) {
    const Slice& slice = slices[i];
    const View place = outputs[0].sliced(slice.axis, slice.start, slice.count, slice.step);
    if (i == 0) {
      copy(engine, place, inputs[i]);
    } else {
      map(engine, place, ElementOp::add, place, inputs[i]);
    }
  }
}

void SliceGradient::vjp(Backward& back) const {
  for (std::size_t i = 0; i < slices.size(); ++i)
    back.give(i, back.b.apply(slices[i], {back.grad()}));
}

Types Broadcast::infer(Views inputs) const {
  const View& x = inputs.required(0);
  element_count(shape);
  if (broadcast_shapes(x.shape, shape) != shape) {
    fail("shape {} cannot be repeated to {}", {x.shape, shape});
  }
  return {{x.dtype, shape}};
}

std::optional<View> Broadcast::view(const View& x, const Shape& target, Index&) const {
  return x.broadcast(target);
}

void Broadcast::eval(Engine& engine, Views inputs, Views outputs) const {
  copy_view(*this, engine, inputs[0], outputs[0]);
}

void Broadcast::vjp(Backward& back) const {
  back.give(0, back.b.sum_to(back.grad(), *back.type(0)));
}

Types Reshape::infer(Views inputs) const {
  const View& x = inputs.required(0, "tensor");
  Type type = {x.dtype, shape};
  Index* open = std::ranges::find(type.shape, -1);
  if (open != type.shape.end()) {
    if (std::ranges::count(shape, -1) > 1) fail("shape {} may have only one -1", {shape});
    *open = 1;
    const Index known = element_count(type.shape);
    if (known == 0) fail("shape {} leaves its -1 undetermined", {shape});
    *open = x.size() / known;
  }
  if (element_count(type.shape) != x.size()) {
    fail("cannot reshape: shape {} does not fit the {} elements of a tensor of shape {}",
         {shape, x.size(), x.shape});
  }
  return {type};
}

std::optional<View> Reshape::view(const View& x, const Shape& target, Index&) const {
  return x.reshaped(target);
}

void Reshape::eval(Engine& engine, Views inputs, Views outputs) const {
  const StagingBuffer y(engine, StagingBuffer::Use::write, outputs[0], outputs[0].dtype,
                        inputs[0].shape, StagingBuffer::Strides::any);
  copy(engine, y.view(), inputs[0]);
  y.commit();
}

void Reshape::vjp(Backward& back) const { back.give(0, back.b.reshape(back.grad(), back.shape())); }

Types Detach::infer(Views inputs) const { return {{inputs.required(0).dtype, inputs[0].shape}}; }

std::optional<View> Detach::view(const View& x, const Shape&, Index&) const { return x; }

void Detach::eval(Engine& engine, Views inputs, Views outputs) const {
  copy(engine, outputs[0], inputs[0]);
}

void Detach::vjp(Backward& /*back*/) const {}

bool Broadcast::reach(ReachFinder& rows) const { return rows.broadcasts(); }

bool Slice::reach(ReachFinder& rows) const {
  if (axis != rows.from) {
    rows.reach.numbers.push_back(static_cast<double>(start));
    return true;
  }
  rows.reach.kind = Reach::Kind::slice;
  rows.reach.in = step;
  rows.reach.low = rows.reach.high = start;
  return step > 0;
}

// The axes before the rows must stay before them. Then `in` rows always make `out` rows.
bool Reshape::reach(ReachFinder& rows) const {
  const Index outer = detail::product(rows.input(), 0, rows.from);
  rows.reach.axis = kNoAxis;
  for (std::size_t axis = 0; axis < rows.shape.size(); ++axis) {
    if (detail::product(rows.shape, 0, axis) == outer) rows.reach.axis = axis;
  }
  if (rows.reach.axis == kNoAxis) return false;
  rows.set_ratio(rows.input()[rows.from], rows.shape[rows.reach.axis]);
  rows.reach.high = rows.reach.in - 1;
  rows.reach.unit = rows.reach.out;
  return true;
}

bool Permute::reach(ReachFinder& rows) const {
  rows.reach.axis = static_cast<std::size_t>(inverse_axes(order())[rows.from]);
  return true;
}

void Slice::eval_band(Engine& engine, const Band& band, Views inputs, Views outputs) {
  if (axis == band.reach.axis) {
    start = 0;
    count = outputs[0].shape[axis];
  }
  eval(engine, inputs, outputs);
}

}  // namespace convkit::detail
