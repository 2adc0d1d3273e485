// ONNX's gathers and scatters, and the operators that place elements by their coordinates.
#include <algorithm>

#include "onnx/operators/definition.h"
#include "primitives/gather.h"
#include "primitives/pad.h"
#include "primitives/reduce.h"

namespace convkit::detail::onnx {
namespace {

using Op = ElementOp;

Value gather(Call& call) {
  Builder& b = call.b;
  const std::size_t axis = call.axis(0);
  const Shape& x = call.shape();
  const Index count = element_count(call.shape(1));
  const Shape shape = joined(joined(part(x, 0, axis), call.shape(1)), part(x, axis + 1));
  if (b.is_constant(call[1]) && !is_float(call.dtype(1)) && count > 0 &&
      count <= std::min(x[axis], Builder::kLongestList)) {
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
  return b.apply(Gather(axis), {call[0], call[1]});
}

Value gather_elements(Call& call) {
  return call.b.apply(Gather(call.axis(0), Indexing::Kind::elements), {call[0], call[1]});
}

Value gather_nd(Call& call) {
  const Index batch_axes = call.integer("batch_dims");
  if (batch_axes < 0) fail("batch_dims must be 0 or more, got {}", {batch_axes});
  return call.b.apply(Gather(resolve_axis(batch_axes, call.rank()), Indexing::Kind::coordinates),
                      {call[0], call[1]});
}

/// ScatterND has no axis, so its coordinates start at axis 0.
template <Indexing::Kind kKind>
Value scatter(Call& call) {
  const auto reduction = static_cast<ScatterReduction>(call.integer("reduction"));
  return call.b.apply(Scatter(call.axis(0), kKind, reduction), {call[0], call[1], call[2]});
}

/// 0, 1, 2 and so on along `axis`, shaped to broadcast to `shape`.
Value positions_along(Builder& b, const Shape& shape, std::size_t axis) {
  return b.reshape(b.counting(shape[axis]), with_unit_axes(shape, ~(1U << axis)));
}

/// For each element of the matrices in the last two axes, its column minus its row.
Value diagonal_numbers(Builder& b, const Shape& shape) {
  if (shape.size() < 2) fail("input must have rank 2 or more, got {}", {shape});
  const Shape matrix = part(shape, shape.size() - 2);
  return b.map(Op::sub, positions_along(b, matrix, 1), positions_along(b, matrix, 0));
}

Value one_hot(Call& call) {
  Builder& b = call.b;
  const std::vector<Index> depth = b.integers(b.cast(call[1], DType::int64));
  expect_count("depth", depth.size(), 1);
  if (depth[0] < 1) fail("depth must be at least 1, got {}", {depth[0]});
  const std::size_t axis = resolve_axis(call.integer("axis", -1), call.rank() + 1);
  const Shape shape = joined(joined(part(call.shape(), 0, axis), depth), part(call.shape(), axis));
  const Value given = b.reshape(b.cast(call[0], DType::int64), with_unit_axes(shape, 1U << axis));
  const Value from_end = b.map(Op::add, given, static_cast<double>(depth[0]));
  const Value index = b.map(Op::where, b.map(Op::less, given, 0.0), from_end, given);
  const Value off_on = b.reshape(call[2], {2});
  return b.map(Op::where, b.map(Op::equal, index, positions_along(b, shape, axis)),
               b.slice(off_on, 0, 1, 1), b.slice(off_on, 0, 0, 1));
}

Value trilu(Call& call) {
  Builder& b = call.b;
  const Operand k = call[1] ? Operand(b.reshape(b.cast(call[1], DType::int64), {})) : Operand(0.0);
  const Op keeps = call.integer("upper", 1) != 0 ? Op::greater_equal : Op::less_equal;
  return b.map(Op::where, b.map(keeps, diagonal_numbers(b, call.shape()), k), call[0], 0.0);
}

Value eye_like(Call& call) {
  Builder& b = call.b;
  if (call.rank() != 2) fail("input must have rank 2, got {}", {call.shape()});
  const auto k = static_cast<double>(call.integer("k"));
  return b.cast(b.map(Op::equal, diagonal_numbers(b, call.shape()), k),
                static_cast<DType>(call.integer("dtype", static_cast<Index>(call.dtype()))));
}

Value center_crop_pad(Call& call) {
  const Dims axes = resolve_axes(call.integers("axes"), call.rank());
  const Shape sizes = call.listed_shape(1);
  expect_count("shape", sizes.size(), axes.size());
  element_count(sizes);
  Dims before = repeated(call.rank(), 0);
  Dims after = before;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const auto axis = static_cast<std::size_t>(axes[i]);
    const Index growth = sizes[i] - call.shape()[axis];
    before[axis] = growth / 2;
    after[axis] = growth - before[axis];
  }
  return call.b.apply(Pad(before, after), {call[0]});
}

Value reverse_sequence(Call& call) {
  Builder& b = call.b;
  const Shape& shape = call.shape();
  const auto time = static_cast<std::size_t>(call.integer("time_axis", 0));
  const auto batch = static_cast<std::size_t>(call.integer("batch_axis", 1));
  if (time == batch) fail("time_axis and batch_axis are both {}", {time});
  if (shape.size() < 2 || is_float(call.dtype(1)) || call.shape(1) != Shape{shape[batch]}) {
    fail("sequence_lens must hold an integer for each sequence of {}, got {}",
         {shape, call.shape(1)});
  }
  const Value lengths =
      b.reshape(b.cast(call[1], DType::int64), with_unit_axes(shape, ~(1U << batch)));
  const Value steps = positions_along(b, shape, time);
  const Value mirrored = b.map(Op::sub, b.map(Op::sub, lengths, 1.0), steps);
  const Value sources = b.map(Op::where, b.map(Op::less, steps, lengths), mirrored, steps);
  return b.apply(Gather(time, Indexing::Kind::elements), {call[0], b.broadcast(sources, shape)});
}

constexpr AttributeRule kReduction = attr::choice("reduction", "none|add|mul|min|max");
constexpr std::initializer_list<InputRule> kGatherInputs = {in::typed("data"), in::any("indices")};
constexpr std::initializer_list<InputRule> kScatterInputs = {in::typed("data"), in::any("indices"),
                                                             in::typed("updates")};

constexpr OperatorDefinition kIndexingOperators[] = {
    {"Gather", gather, kGatherInputs, {kAxis}},
    {"GatherElements", gather_elements, kGatherInputs, {kAxis}},
    {"GatherND", gather_nd, kGatherInputs, {attr::integer("batch_dims")}},
    {"Scatter", scatter<Indexing::Kind::elements>, kScatterInputs, {kAxis}},
    {"ScatterElements", scatter<Indexing::Kind::elements>, kScatterInputs, {kAxis, kReduction}},
    {"ScatterND", scatter<Indexing::Kind::coordinates>, kScatterInputs, {kReduction}},
    {"OneHot", one_hot, {in::any("indices"), in::known("depth"), in::any("values")}, {kAxis}},
    {"Trilu", trilu, {in::any("input"), in::optional(in::any("k"))}, {attr::flag("upper")}},
    {"EyeLike",
     eye_like,
     {in::measured("input")},
     {attr::element_type("dtype"), attr::integer("k")}},
    {"CenterCropPad",
     center_crop_pad,
     {in::any("input_data"), in::known("shape")},
     {attr::integers("axes")}},
    {"ReverseSequence",
     reverse_sequence,
     {in::any("input"), in::any("sequence_lens")},
     {attr::flag("batch_axis"), attr::flag("time_axis")}},
};

}  // namespace

OperatorTable indexing_operators() { return kIndexingOperators; }

}  // namespace convkit::detail::onnx
