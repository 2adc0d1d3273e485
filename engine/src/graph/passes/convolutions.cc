// The rules that move work into a convolution's weights and window.
#include "convkit/spatial.h"
#include "graph/passes/passes.h"

namespace convkit::detail::graph {
namespace {

using Op = ElementOp;

/// Whether `argument` is the same for every pixel of `conv`, and known.
bool is_per_channel(const Builder& b, const Value& conv, const Argument& argument) {
  if (argument.id == kNone) return true;
  const Shape& shape = b.shape(argument.id);
  const auto channels = static_cast<std::size_t>(conv.sliding->image.back());
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] != 1 && i + conv.shape.size() - shape.size() != channels) return false;
  }
  return b.is_constant(argument.id);
}

}  // namespace

Id convolve_dense_layers(Builder& b, Id id) {
  const Value& value = b[id];
  if (value.kind != Kind::matmul || !is_float(value.dtype)) return id;
  const Id x = value.inputs[0];
  const Id matrix = value.inputs[1];
  const std::size_t rank = value.shape.size();
  if (!b.is_constant(matrix) || b.shape(matrix).size() != 2 || rank > kAxes + 2 ||
      element_count(b.shape(matrix)) == 0 || element_count(value.shape) > kMaxExtent) {
    return id;
  }
  Sliding sliding{.image = joined(repeated(kAxes + 2 - rank, -1), identity_axes(rank))};
  for (std::size_t i = 0; i < kAxes; ++i) {
    const Index axis = sliding.image[1 + i];
    Axis& along = sliding.window.axes[i];
    if (axis >= 0) along.in = along.out = value.shape[static_cast<std::size_t>(axis)];
  }
  Value conv = value;
  conv.kind = Kind::conv;
  conv.inputs = {x, b.permute(matrix, {1, 0}), kNone, kNone};
  conv.sliding = std::make_shared<const Sliding>(sliding);
  return b.add(std::move(conv));
}

Id fold_padding(Builder& b, Id id) {
  const Value& value = b[id];
  if (value.kind != Kind::conv || value.sliding->window.transposed) return id;
  const Value& pad = b[value.inputs[0]];
  if (pad.kind != Kind::pad || pad.mode != static_cast<int>(PadMode::constant) ||
      pad.numbers[0] != 0) {
    return id;
  }
  const Shape& inner = b.shape(pad.inputs[0]);
  Sliding sliding = *value.sliding;
  for (std::size_t i = 0; i < kAxes + 2; ++i) {
    if (sliding.image[i] < 0) continue;
    const auto axis = static_cast<std::size_t>(sliding.image[i]);
    const Index before = pad.dims[axis];
    const Index after = pad.shape[axis] - inner[axis] - before;
    if (before == 0 && after == 0) continue;
    if (i == 0 || i > kAxes || before < 0 || after < 0 || inner[axis] == 0) return id;
    Axis& along = sliding.window.axes[i - 1];
    along.in = inner[axis];
    along.before += before;
    along.after += after;
  }
  Value conv = value;
  conv.inputs[0] = pad.inputs[0];
  conv.sliding = std::make_shared<const Sliding>(sliding);
  return b.add(std::move(conv));
}

Id fold_affine(Builder& b, Id id) {
  const Value& value = b[id];
  const Link* found = sole_link(b, value);
  if (found == nullptr) return id;
  Link link = *found;
  Id source = value.inputs[0];
  if (!is_open_convolution(b, source)) {
    std::swap(source, link.b.id);
    link.swapped = !link.swapped;
  }
  const bool adds = link.op == Op::add || link.op == Op::sub;
  const bool negates = link.op == Op::neg || (link.op == Op::sub && link.swapped);
  const bool scales =
      link.op == Op::mul || link.op == Op::mul_add || (link.op == Op::div && !link.swapped);
  if (!(adds || negates || scales) || !is_open_convolution(b, source)) return id;
  const Value& old = b[source];
  if (old.shape != value.shape || !b.is_constant(old.inputs[1]) ||
      (old.inputs[2] != kNone && !b.is_constant(old.inputs[2])) ||
      !is_per_channel(b, old, link.b) || !is_per_channel(b, old, link.c)) {
    return id;
  }

  const Shape channels = {old.shape[static_cast<std::size_t>(old.sliding->image.back())]};
  for (Id* argument : {&link.b.id, &link.c.id}) {
    if (*argument != kNone) *argument = b.reshape(*argument, {element_count(b.shape(*argument))});
  }
  Value conv = extended(old, value);
  const auto apply = [&](Id& list, double absent, const Link& how) {
    Value changed = b.from(Kind::map, list == kNone ? b.filled(absent, old.dtype, channels) : list);
    changed.chain.push_back(how);
    list = b.add(std::move(changed));
  };
  apply(conv.inputs[2], 0, link);
  if (negates) apply(conv.inputs[3], 1, {Op::neg});
  if (scales) apply(conv.inputs[3], 1, {link.op == Op::div ? Op::div : Op::mul, link.b});
  return b.add(std::move(conv));
}

}  // namespace convkit::detail::graph
