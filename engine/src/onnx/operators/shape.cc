// ONNX's operators that move elements about, and those that make shapes and constants.
#include <algorithm>
#include <cmath>

#include "core/copy.h"
#include "onnx/operators/definition.h"

namespace convkit::detail::onnx {
namespace {

/// A place between `low` and `high`, where a negative one counts back from `size`.
Index clamp_place(Index place, Index size, Index low, Index high) {
  return std::max(low, std::min(place < 0 ? place + size : place, high));
}

Value reshape(Call& call) {
  Shape shape = call.listed_shape(1);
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

Value flatten(Call& call) {
  const bool at_end = call.integer("axis", 1) == std::ssize(call.shape());
  const std::size_t axis = at_end ? call.rank() : call.axis(1);
  return call.b.reshape(call[0], {element_count(part(call.shape(), 0, axis)),
                                  element_count(part(call.shape(), axis))});
}

Value squeeze(Call& call) {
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

Value unsqueeze(Call& call) {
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

Dims transposed_axes(const Call& call) {
  const std::vector<Index> given = call.integers("perm");
  Dims axes = resolve_axes(given, call.rank());
  expect_count("perm", axes.size(), call.rank());
  if (given.empty()) std::ranges::reverse(axes);
  return axes;
}

Value transpose(Call& call) { return call.b.permute(call[0], transposed_axes(call)); }

std::optional<QuantizedWeight> transpose_weight(Call& call) {
  const QuantizedWeight* weight = call.lowering.quantized(call.node.inputs[0]);
  if (weight == nullptr) return {};
  const Dims axes = transposed_axes(call);
  const auto moved = [&](const Value& part) {
    const Shape shape = joined(repeated(axes.size() - part.shape().size(), 1), part.shape());
    return part.shape().empty() ? part : call.b.permute(call.b.reshape(part, shape), axes);
  };
  DequantizeWeight primitive(permuted(call.shape(), axes));
  primitive.block = weight->primitive.block;
  primitive.axis = static_cast<std::size_t>(inverse_axes(axes)[weight->primitive.axis]);
  const auto& [x, scale, zero_point] = weight->parts;
  return {{primitive, {moved(x), moved(scale), moved(zero_point)}}};
}

Value concat(Call& call) { return call.b.concat(call.values(), call.axis(0)); }

Value split(Call& call) {
  const std::size_t axis = call.axis(0);
  const Index size = call.shape()[axis];
  const std::size_t count = call.node.outputs.size();
  const std::vector<Index> sizes = call.integers("split", 1);
  if (!sizes.empty()) expect_count("split", sizes.size(), count);
  const auto parts = static_cast<Index>(count);
  if (call.integer("num_outputs", parts) != parts) fail("num_outputs contradicts its outputs");
  Index start = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const Index length = sizes.empty() ? std::min(ceil_div(size, parts), size - start) : sizes[i];
    if (length < 0 || length > size - start || (i + 1 == count && length != size - start)) {
      fail("the parts do not add up to axis {} of {}", {axis, call.shape()});
    }
    call.give(i, call.b.slice(call[0], axis, start, length));
    start += length;
  }
  return {};
}

Value slice(Call& call) {
  const std::vector<Index> starts = call.integers("starts", 1);
  const std::vector<Index> ends = call.integers("ends", 2);
  const std::vector<Index> given = call.integers("axes", 3);
  const std::vector<Index> steps = call.integers("steps", 4);
  const Dims axes =
      part(resolve_axes(given, call.rank()), 0, given.empty() ? starts.size() : kNone);
  expect_count("starts", starts.size(), axes.size());
  expect_count("ends", ends.size(), axes.size());
  if (!steps.empty()) expect_count("steps", steps.size(), axes.size());
  Value y = call[0];
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Index step = steps.empty() ? 1 : steps[i];
    if (step == 0) fail("a step is 0");
    y = call.b.slice(y, static_cast<std::size_t>(axes[i]), {starts[i], ends[i], step});
  }
  return y;
}

Value expand(Call& call) { return call.b.broadcast(call[0], call.listed_shape(1)); }

Value tile(Call& call) {
  Builder& b = call.b;
  const Dims repeats = call.listed_shape(1);
  expect_count("repeats", repeats.size(), call.rank());
  Value y = call[0];
  if (2 * repeats.size() <= Dims::kCapacity) {
    Shape apart;
    Shape repeated;
    Shape shape = y.shape();
    for (std::size_t axis = 0; axis < repeats.size(); ++axis) {
      apart = joined(apart, repeats[axis] == 1 ? Shape{shape[axis]} : Shape{1, shape[axis]});
      repeated = joined(
          repeated, repeats[axis] == 1 ? Shape{shape[axis]} : Shape{repeats[axis], shape[axis]});
      shape[axis] = checked_mul(shape[axis], repeats[axis]);
    }
    return b.reshape(b.broadcast(b.reshape(y, apart), repeated), shape);
  }
  for (std::size_t axis = 0; axis < repeats.size(); ++axis) {
    if (repeats[axis] == 1) continue;
    Shape shape = y.shape();
    // The other axes stay apart where there is room, so that the result can stream along them.
    const bool has_room = shape.size() < Dims::kCapacity;
    const Shape outer =
        has_room ? part(shape, 0, axis) : Shape{element_count(part(shape, 0, axis))};
    const Shape inner = has_room ? part(shape, axis) : Shape{element_count(part(shape, axis))};
    y = b.reshape(y, joined(joined(outer, {1}), inner));
    shape[axis] = checked_mul(shape[axis], repeats[axis]);
    y = b.reshape(b.broadcast(y, joined(joined(outer, {repeats[axis]}), inner)), shape);
  }
  return y;
}

Value shape(Call& call) {
  const Index rank = std::ssize(call.shape());
  const auto place = [&](const char* name, Index otherwise) {
    return static_cast<std::size_t>(clamp_place(call.integer(name, otherwise), rank, 0, rank));
  };
  const Dims sizes = part(call.shape(), place("start", 0), place("end", rank));
  return call.b.integer_list({sizes.data(), sizes.size()}, {std::ssize(sizes)});
}

Value size(Call& call) {
  const Index count = element_count(call.shape());
  return call.b.integer_list({&count, 1}, {});
}

/// `ceil((limit - start) / delta)`, worked out in the inputs' own type as the specification does.
double range_length(Builder& b, const Value& start, const Value& limit, const Value& delta) {
  if (is_float(start.dtype())) {
    const auto rounded = [&](double value) {
      return start.dtype() == DType::float32 ? static_cast<float>(value) : value;
    };
    return std::ceil(rounded(rounded(b.reals(limit)[0] - b.reals(start)[0]) / b.reals(delta)[0]));
  }
  const Index first = b.integers(start)[0];
  const Index end = b.integers(limit)[0];
  const Index step = b.integers(delta)[0];
  if (step == 0) return INFINITY;
  if (first == end || (first < end) != (step > 0)) return 0;
  // The distances are unsigned, so that they cannot overflow.
  const auto distance = [](Index from, Index to) {
    return static_cast<std::uint64_t>(std::max(from, to)) -
           static_cast<std::uint64_t>(std::min(from, to));
  };
  const std::uint64_t length = (distance(first, end) - 1) / distance(0, step) + 1;
  return static_cast<double>(length);
}

Value range(Call& call) {
  Builder& b = call.b;
  const Value start = b.reshape(call[0], {});
  const Value delta = b.reshape(call[2], {});
  const double steps = range_length(b, start, b.reshape(call[1], {}), delta);
  if (!(steps <= 0x1p53) || std::isinf(steps)) fail("the range never ends");
  const MapStep step = {ElementOp::mul_add, delta, start};
  return b.map_chain(b.counting(static_cast<Index>(std::max(steps, 0.0))), {&step, 1},
                     call.dtype());
}

/// The reader has turned those that hold a tensor into weights.
Value constant(Call& call) {
  if (call.node.attributes.size() != 1) fail(ErrorCode::bad_model, "it needs one value");
  const Attribute& value = call.node.attributes[0];
  if (value.type == Attribute::Type::tensor) return call.tensor("value");
  const bool scalar = value.type <= Attribute::Type::integer;
  const Shape shape =
      scalar ? Shape{} : Shape{std::ssize(value.integers) + std::ssize(value.reals)};
  if (value.name.starts_with("value_int")) return call.b.integer_list(value.integers, shape);
  auto* reals = const_cast<double*>(value.reals.data());
  return copy_of(call.b.engine(), View::dense(reals, DType::float64, shape), DType::float32);
}

Value constant_of_shape(Call& call) {
  Builder& b = call.b;
  const Value value = call.tensor("value");
  if (!value) return b.filled(0, DType::float32, call.listed_shape(0));
  return b.broadcast(b.reshape(value, {}), call.listed_shape(0));
}

constexpr InputRule kData = in::typed("data");

constexpr OperatorDefinition kShapeOperators[] = {
    {"Reshape", reshape, {kData, in::known("shape")}, {attr::flag("allowzero")}},
    {"Flatten", flatten, {kData}, {attr::integer("axis")}},
    {"Squeeze", squeeze, {kData, in::optional(in::known("axes"))}, {attr::integers("axes")}},
    {"Unsqueeze", unsqueeze, {kData, in::optional(in::known("axes"))}, {attr::integers("axes")}},
    {"Transpose",
     transpose,
     {kData},
     {attr::integers("perm")},
     1,
     Behaviour::ordinary,
     transpose_weight},
    {"Concat", concat, {in::repeated(kData)}, {attr::required(attr::integer("axis"))}},
    {"Split",
     split,
     {kData, in::optional(in::known("split"))},
     {attr::integer("axis"), attr::integers("split"), attr::integer("num_outputs")},
     kAnyNumber},
    {"Slice",
     slice,
     {kData, in::optional(in::known("starts")), in::optional(in::known("ends")),
      in::optional(in::known("axes")), in::optional(in::known("steps"))},
     {attr::integers("starts"), attr::integers("ends"), attr::integers("axes")}},
    {"Expand", expand, {kData, in::known("shape")}},
    {"Tile", tile, {kData, in::known("repeats")}},
    {"Shape", shape, {in::measured("data")}, {attr::integer("start"), attr::integer("end")}},
    {"Size", size, {in::measured("data")}},
    {"Range",
     range,
     {in::known("start"), in::known("limit"), in::known("delta")},
     {attr::only("stash_type", 1)}},
    {"Constant",
     constant,
     {},
     {attr::tensor("value"), attr::real("value_float"), attr::reals("value_floats"),
      attr::integer("value_int"), attr::integers("value_ints")}},
    {"ConstantOfShape", constant_of_shape, {in::known("input")}, {attr::tensor("value")}},
};

}  // namespace

OperatorTable shape_operators() { return kShapeOperators; }

}  // namespace convkit::detail::onnx
