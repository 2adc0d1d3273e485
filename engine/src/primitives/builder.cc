#include "primitives/builder.h"

#include <algorithm>
#include <cmath>

#include "core/copy.h"
#include "core/tensor_state.h"
#include "math/map.h"
#include "primitives/copy.h"
#include "primitives/reduce.h"
#include "primitives/views.h"

namespace convkit::detail {

bool is_same(const Value& a, const Value& b) { return Access::state(a) == Access::state(b); }

Values Builder::apply_all(const Primitive& primitive, Inputs inputs) {
  Values outputs;
  primitive.resolved(ViewsOf(inputs), [&](const Primitive& own, const Types& types) {
    outputs = make(own, inputs, types);
  });
  return outputs;
}

Value Builder::apply(const Primitive& primitive, Inputs inputs) {
  return std::move(apply_all(primitive, inputs)[0]);
}

Value Builder::apply(const Primitive& primitive, const Value& input) {
  return apply(primitive, std::span(&input, 1));
}

Value Builder::filled(double number, DType dtype, const Shape& shape) {
  return broadcast(copy_of(engine(), View::dense(&number, DType::float64, {}), dtype), shape);
}

Value Builder::integer_list(std::span<const Index> list, const Shape& shape) {
  return copy_of(engine(), View::dense(const_cast<Index*>(list.data()), DType::int64, shape),
                 DType::int64);
}

Value Builder::counting(Index count) {
  spend(count);
  Tensor places = allocate({count}, DType::int64);
  auto* data = reinterpret_cast<Index*>(view_of(places).data);
  for (Index i = 0; i < count; ++i) data[i] = i;
  return places;
}

void Builder::read(const Value& x, DType dtype, FunctionRef<void*(std::size_t)> make_room) {
  const View& view = elements(x);
  if (view.size() > kLongestList) fail("a list of sizes has shape {}", {view.shape});
  if (view.size() > 2 * Index{Dims::kCapacity}) spend(view.size());
  if (view.size() == 0) return;
  void* data = make_room(static_cast<std::size_t>(view.size()));
  copy(engine(), View::dense(data, dtype, view.shape), view);
}

std::vector<Index> Builder::integers(const Value& x) {
  if (is_float(x.dtype())) fail("expected integers, got {}", {x.dtype()});
  std::vector<Index> list;
  read(x, DType::int64, [&](std::size_t count) -> void* {
    list.resize(count);
    return list.data();
  });
  return list;
}

std::vector<double> Builder::reals(const Value& x) {
  std::vector<double> list;
  read(x, DType::float64, [&](std::size_t count) -> void* {
    list.resize(count);
    return list.data();
  });
  return list;
}

Value Builder::permute(const Value& x, const Dims& axes) {
  return axes == identity_axes(x.shape().size()) ? x : apply(Permute(axes), {x});
}

Value Builder::slice(const Value& x, std::size_t axis, Index start, Index count, Index step) {
  if (count <= 1) step = 1;
  if (count == x.shape()[axis] && step == 1 && may_skip_view(x)) return x;
  return apply(Slice(axis, start, count, step), {x});
}

Value Builder::slice(const Value& x, std::size_t axis, const SliceBounds& bounds) {
  const Index size = x.shape()[axis];
  const Slice slice(axis, bounds, size);
  for (const Index bound : {bounds.start, bounds.stop}) {
    const double room = static_cast<double>(size) - std::abs(static_cast<double>(bound));
    note_crop(slice.count > 0 ? room : std::numeric_limits<double>::quiet_NaN());
  }
  const bool is_whole = slice.count == size && slice.step == 1;
  return is_whole && !keeps_crops && may_skip_view(x) ? x : apply(slice, {x});
}

Value Builder::broadcast(const Value& x, const Shape& shape) {
  element_count(shape);
  const Shape whole = broadcast_shapes(x.shape(), shape);
  return whole == x.shape() && may_skip_view(x) ? x : apply(Broadcast(whole), {x});
}

Value Builder::reshape(const Value& x, const Shape& shape) {
  return shape == x.shape() && may_skip_view(x) ? x : apply(Reshape(shape), {x});
}

Value Builder::cast(const Value& x, DType dtype) {
  return dtype == x.dtype() ? x : apply(Cast(dtype), {x});
}

Value Builder::concat(Inputs pieces, std::size_t axis) {
  return pieces.size() == 1 ? pieces[0] : apply(Concat(static_cast<Index>(axis)), pieces);
}

Value Builder::stack(Inputs pieces, Index axis) {
  if (pieces.empty()) fail("needs at least one tensor");
  const Shape& shape = view_of(pieces[0], "each tensor").shape;
  const std::size_t place = resolve_axis(axis, shape.size() + 1);
  std::vector<Value> raised;
  for (const Value& piece : pieces) {
    if (view_of(piece, "each tensor").shape != shape) {
      fail("tensor {} is {} but the first is {}", {raised.size(), piece.shape(), shape});
    }
    raised.push_back(
        reshape(piece, joined(joined(part(shape, 0, place), {1}), part(shape, place))));
  }
  return apply(Concat(static_cast<Index>(place)), raised);
}

Value Builder::reduce(Reduction reduction, const Value& x, unsigned axes) {
  return apply(Reduce(reduction, axes), {x});
}

Value Builder::sum_to(const Value& x, const Type& type) {
  const Shape& shape = x.shape();
  if (shape == type.shape) return cast(x, type.dtype);
  const Shape kept = joined(repeated(shape.size() - type.shape.size(), 1), type.shape);
  Reduce sum(Reduction::sum, 0);
  for (std::size_t i = 0; i < shape.size(); ++i) sum.axes |= kept[i] != shape[i] ? 1U << i : 0;
  sum.dtype = type.dtype;
  return reshape(apply(sum, {x}), type.shape);
}

}  // namespace convkit::detail
