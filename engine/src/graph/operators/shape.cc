// ONNX's operators that move elements about, and those that make shapes and constants.
#include <algorithm>
#include <cmath>

#include "core/copy.h"
#include "core/fail.h"
#include "core/tensor_state.h"
#include "graph/operators/definition.h"

namespace convkit::detail::graph {
namespace {

Id integer_list(Builder& b, std::span<const Index> list, const Shape& shape) {
  Tensor tensor = allocate(shape, DType::int64);
  std::ranges::copy(list, tensor.data<Index>());
  return b.constant(std::move(tensor));
}

/// The list at `place`, as a shape.
Shape listed_shape(const Call& call, std::size_t place) {
  const std::vector<Index> list = call.b.integers(call[place]);
  if (list.size() > Dims::kCapacity) fail(ErrorCode::unsupported, "a shape has more than 8 axes");
  return list;
}

/// A place between `low` and `high`, where a negative one counts back from `size`.
Index clamp_place(Index place, Index size, Index low, Index high) {
  return std::max(low, std::min(place < 0 ? place + size : place, high));
}

Id reshape(Call& call) {
  Shape shape = listed_shape(call, 1);
  const Shape given = shape;
  Index* inferred = nullptr;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 0 && call.integer("allowzero") == 0 && i < call.rank()) {
      shape[i] = call.shape()[i];
    } else if (shape[i] == -1 && inferred == nullptr) {
      inferred = &shape[i];
      *inferred = 1;
    }
  }
  if (inferred != nullptr) {
    const Index rest = element_count(shape);
    const Index count = element_count(call.shape());
    if (rest == 0 || count % rest != 0) fail("cannot reshape {} to {}", {call.shape(), given});
    *inferred = count / rest;
  }
  return call.b.reshape(call[0], shape);
}

Id flatten(Call& call) {
  const bool at_end = call.integer("axis", 1) == std::ssize(call.shape());
  const std::size_t axis = at_end ? call.rank() : call.axis(1);
  return call.b.reshape(call[0], {element_count(part(call.shape(), 0, axis)),
                                  element_count(part(call.shape(), axis))});
}

Id squeeze(Call& call) {
  const std::vector<Index> given = call.integers("axes", 1);
  unsigned axes = 0;
  for (const Index axis : resolve_axes(given, call.rank())) {
    if (call.shape()[static_cast<std::size_t>(axis)] == 1) {
      axes |= 1U << axis;
    } else if (!given.empty()) {
      fail("axis {} of {} is not of size 1", {axis, call.shape()});
    }
  }
  return call.b.reshape(call[0], without_axes(call.shape(), axes));
}

Id unsqueeze(Call& call) {
  const std::vector<Index> given = call.integers("axes", 1);
  if (given.empty()) return call[0];
  const std::size_t rank = call.rank() + given.size();
  if (rank > Dims::kCapacity) fail(ErrorCode::unsupported, "a shape has more than 8 axes");
  const unsigned axes = axis_bits(resolve_axes(given, rank));
  Shape shape;
  for (std::size_t i = 0, next = 0; i < rank; ++i) {
    shape.push_back(((axes >> i) & 1U) != 0 ? 1 : call.shape()[next++]);
  }
  return call.b.reshape(call[0], shape);
}

Id transpose(Call& call) {
  const std::vector<Index> given = call.integers("perm");
  Dims axes = resolve_axes(given, call.rank());
  expect_count("perm", axes.size(), call.rank());
  if (given.empty()) std::ranges::reverse(axes);
  return call.b.permute(call[0], axes);
}

Id concat(Call& call) {
  Value value = call.b.from(Kind::concat, call[0]);
  value.axis = call.axis(0);
  for (std::size_t i = 1; i < call.inputs(); ++i) {
    const Shape& shape = call.shape(i);
    const unsigned along = 1U << value.axis;
    if (shape.size() != call.rank() ||
        without_axes(shape, along) != without_axes(call.shape(), along)) {
      fail("cannot join {} and {} along axis {}", {call.shape(), shape, value.axis});
    }
    value.shape[value.axis] = checked_add(value.shape[value.axis], shape[value.axis]);
    value.inputs.push_back(call[i]);
  }
  return call.inputs() == 1 ? call[0] : call.b.add(std::move(value));
}

Id split(Call& call) {
  const std::size_t axis = call.axis(0);
  const Index size = call.shape()[axis];
  const std::size_t count = call.node.outputs.size();
  const std::vector<Index> sizes = call.integers("split", 1);
  if (!sizes.empty()) expect_count("split", sizes.size(), count);
  const auto parts = static_cast<Index>(count);
  if (call.integer("num_outputs", parts) != parts) fail("num_outputs contradicts its outputs");
  Id first = kNone;
  Index start = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const Index length = sizes.empty() ? std::min(ceil_div(size, parts), size - start) : sizes[i];
    if (length < 0 || length > size - start || (i + 1 == count && length != size - start)) {
      fail("the parts do not add up to axis {} of {}", {axis, call.shape()});
    }
    const Id piece = call.b.slice(call[0], axis, start, length);
    call.give(i, piece);
    if (i == 0) first = piece;
    start += length;
  }
  return first;
}

Id slice(Call& call) {
  const std::vector<Index> starts = call.integers("starts", 1);
  const std::vector<Index> ends = call.integers("ends", 2);
  const std::vector<Index> given = call.integers("axes", 3);
  const std::vector<Index> steps = call.integers("steps", 4);
  const Dims axes =
      part(resolve_axes(given, call.rank()), 0, given.empty() ? starts.size() : kNone);
  expect_count("starts", starts.size(), axes.size());
  expect_count("ends", ends.size(), axes.size());
  if (!steps.empty()) expect_count("steps", steps.size(), axes.size());
  Id y = call[0];
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const auto axis = static_cast<std::size_t>(axes[i]);
    const Index size = call.shape()[axis];
    const Index step = steps.empty() ? 1 : std::clamp(steps[i], -size - 1, size + 1);
    if (step == 0) fail("a step is 0");
    if (size == 0) continue;
    const Index last = step > 0 ? size : size - 1;
    const Index start = clamp_place(starts[i], size, 0, last);
    const Index end = clamp_place(ends[i], size, step > 0 ? 0 : -1, last);
    const Index count = ceil_div(step > 0 ? end - start : start - end, std::abs(step));
    y = call.b.slice(y, axis, start, std::max<Index>(count, 0), step);
  }
  return y;
}

Id gather(Call& call) {
  Builder& b = call.b;
  if (is_float(call.dtype(1))) fail("indices are {}, not integers", {call.dtype(1)});
  const std::size_t axis = call.axis(0);
  const Shape& x = call.shape();
  const Index count = element_count(call.shape(1));
  const Shape shape = joined(joined(part(x, 0, axis), call.shape(1)), part(x, axis + 1));
  if (b.is_constant(call[1]) && count > 0 && count <= std::min(x[axis], Builder::kLongestList)) {
    // Indices at even steps are a view.
    const std::vector<Index> list = b.integers(call[1]);
    const auto place = [&](Index i) {
      const Index index = list[static_cast<std::size_t>(i)];
      return index < -x[axis] || index >= x[axis] ? -1 : (index + x[axis]) % x[axis];
    };
    const Index step = count > 1 ? place(1) - place(0) : 1;
    bool even = step != 0;
    for (Index i = 0; i < count && even; ++i)
      even = place(i) >= 0 && place(i) == place(0) + i * step;
    if (even) return b.reshape(b.slice(call[0], axis, place(0), count, step), shape);
  }
  Value value = b.from(Kind::gather, call[0]);
  value.inputs.push_back(b.cast(b.reshape(call[1], {count}), DType::int64));
  value.axis = axis;
  value.shape[axis] = count;
  return b.reshape(b.add(std::move(value)), shape);
}

Id expand(Call& call) { return call.b.broadcast(call[0], listed_shape(call, 1)); }

Id tile(Call& call) {
  Builder& b = call.b;
  const Dims repeats = listed_shape(call, 1);
  expect_count("repeats", repeats.size(), call.rank());
  Id y = call[0];
  for (std::size_t axis = 0; axis < repeats.size(); ++axis) {
    if (repeats[axis] == 1) continue;
    Shape shape = b.shape(y);
    const Index outer = element_count(part(shape, 0, axis));
    y = b.reshape(y, {outer, 1, element_count(part(shape, axis))});
    shape[axis] = checked_mul(shape[axis], repeats[axis]);
    y = b.reshape(b.broadcast(y, {1, repeats[axis], 1}), shape);
  }
  return y;
}

Id shape(Call& call) {
  const Index rank = std::ssize(call.shape());
  const auto place = [&](const char* name, Index otherwise) {
    return static_cast<std::size_t>(clamp_place(call.integer(name, otherwise), rank, 0, rank));
  };
  const Dims sizes = part(call.shape(), place("start", 0), place("end", rank));
  return integer_list(call.b, {sizes.data(), sizes.size()}, {std::ssize(sizes)});
}

/// 0, 1, 2 and so on.
Id counting(Builder& b, Index count) {
  b.spend(count);
  Tensor places = allocate({count}, DType::int64);
  auto* data = places.data<Index>();
  for (Index i = 0; i < count; ++i) data[i] = i;
  return b.constant(std::move(places));
}

/// The one Loop that the reader lets through. After its own inputs come sizes and strides, and it
/// gives the index of each element of such a view.
Id strided_loop(Call& call) {
  Builder& b = call.b;
  const Shape sizes = listed_shape(call, 4);
  const Dims strides = listed_shape(call, 5);
  // It carries the first index and an empty sequence, in either order.
  const std::size_t start = call.shape(2).empty() ? 2 : 3;
  if (b.integers(call[0]) != std::vector<Index>{std::ssize(sizes)} || call[1] != kNone ||
      strides.size() != sizes.size() || call.dtype(start) != DType::int64 ||
      !call.shape(start).empty() || call.shape(5 - start) != Shape{0}) {
    fail(ErrorCode::unsupported, "this is not the Loop of PyTorch's as_strided");
  }
  Id indices = call[start];
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] < 0) fail("sizes {} are negative", {sizes});
    const Shape along = joined({sizes[i]}, repeated(sizes.size() - 1 - i, 1));
    const Id places = b.reshape(counting(b, sizes[i]), along);
    indices = b.map(ElementOp::mul_add, places, integer_list(b, {&strides[i], 1}, {}), indices);
  }
  call.give(1, start == 3 ? indices : call[3]);
  return start == 2 ? indices : call[2];
}

/// It only feeds that Loop, since every operator that could read a sequence is refused.
Id empty_sequence(Call& call) { return counting(call.b, 0); }

Id range(Call& call) {
  Builder& b = call.b;
  const auto scalar = [&](std::size_t place) { return b.reshape(call[place], {}); };
  const double start = b.reals(scalar(0))[0];
  const double steps = std::ceil((b.reals(scalar(1))[0] - start) / b.reals(scalar(2))[0]);
  if (!(steps <= 0x1p53) || std::isinf(steps)) fail("the range never ends");
  const Id counted = b.cast(counting(b, static_cast<Index>(std::max(steps, 0.0))), call.dtype());
  return b.map(ElementOp::mul_add, counted, scalar(2), scalar(0));
}

/// One that holds a tensor has become a weight; these hold numbers.
Id constant(Call& call) {
  if (call.node.attributes.size() != 1) fail(ErrorCode::bad_model, "it needs one value");
  const Attribute& value = call.node.attributes[0];
  const bool scalar = value.type <= Attribute::Type::integer;
  const Shape shape =
      scalar ? Shape{} : Shape{std::ssize(value.integers) + std::ssize(value.reals)};
  if (value.name.starts_with("value_int")) return integer_list(call.b, value.integers, shape);
  return call.b.constant(tensor(value.reals, shape, DType::float32, call.b.machine().context));
}

Id constant_of_shape(Call& call) {
  Builder& b = call.b;
  const Index weight = call.integer("value", -1);
  if (weight < 0) return b.filled(0, DType::float32, listed_shape(call, 0));
  const Id value = b.constant(call.file.weights[static_cast<std::size_t>(weight)].tensor);
  return b.broadcast(b.reshape(value, {}), listed_shape(call, 0));
}

constexpr auto kOperators = std::to_array<OperatorDefinition>({
    {"Reshape", "tk", "allowzero:b", reshape},
    {"Flatten", "t", "axis:i", flatten},
    {"Squeeze", "tK", "axes:I", squeeze},
    {"Unsqueeze", "tK", "axes:I", unsqueeze},
    {"Transpose", "t", "perm:I", transpose},
    {"Concat", "t*", "axis:i!", concat},
    {"Split", "tK", "axis:i split:I num_outputs:i", split, 0, 0},
    {"Slice", "tKKKK", "starts:I ends:I axes:I", slice},
    {"Gather", "tx", "axis:i", gather},
    {"Expand", "tk", "", expand},
    {"Tile", "tk", "", tile},
    {"Shape", "m", "start:i end:i", shape},
    {"Range", "kkk", "", range},
    {"Loop", "kKxxkk", "", strided_loop, 0, 2},
    {"SequenceEmpty", "", "dtype:T", empty_sequence},
    {"Constant", "", "value:t value_float:f value_floats:F value_int:i value_ints:I", constant},
    {"ConstantOfShape", "k", "value:t", constant_of_shape},
});

}  // namespace

std::span<const OperatorDefinition> shape_operators() { return kOperators; }

}  // namespace convkit::detail::graph
