// The rules that move work into a convolution's weights and window.
#include <algorithm>
#include <cmath>

#include "core/tensor_state.h"
#include "graph/passes/passes.h"
#include "primitives/conv.h"
#include "primitives/matmul.h"
#include "primitives/pad.h"
#include "primitives/prepared.h"

namespace convkit::detail::graph {
namespace {

using Op = ElementOp;

/// Whether a factor, or with `divides` a divisor, can go into the weights. Infinite weights would
/// give NaN where the layer's own result, times the factor, is an infinity.
bool is_moderate(Graph& g, const Operand& operand, bool divides) {
  if (operand.tensor() && operand.tensor().size() > Builder::kLongestList) return false;
  const auto numbers = operand.tensor() ? g.reals(operand.tensor()) : std::vector{operand.number()};
  return std::ranges::all_of(
      numbers, [&](double number) { return std::abs(divides ? 1 / number : number) < 0x1p60; });
}

/// `x` as a padding, if it is the transpose of one, as in Keras's exports.
Value pad_after_transpose(Graph& g, const Value& x) {
  const auto* transpose = g.made_by<Permute>(x);
  const Node* padding = transpose != nullptr ? g.producer(g.producer(x)->inputs[0]) : nullptr;
  if (padding == nullptr || padding->primitive->as<Pad>() == nullptr) return x;
  Pad pad = *padding->primitive->as<Pad>();
  const Dims order = transpose->order();
  pad.before = permuted(pad.before, order);
  pad.after = permuted(pad.after, order);
  std::vector<Value> inputs = padding->inputs;
  inputs[0] = g.permute(inputs[0], order);
  return g.apply(pad, inputs);
}

}  // namespace

bool is_per_channel(const Graph& g, const Geometry& geometry, const Operand& operand) {
  if (operand.is_number()) return true;
  const Shape& shape = operand.tensor().shape();
  const std::size_t added = geometry.output.size() - shape.size();
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] != 1 && i + added != geometry.images.rule().channel_axis) return false;
  }
  return g.is_constant(operand.tensor());
}

Value dense_weight(Graph& g, const Value& matrix, const Value& y) {
  const std::size_t rank = y.shape().size();
  if (!g.is_constant(matrix) || matrix.shape().size() != 2 || rank > kAxes + 2 ||
      matrix.size() == 0 || y.size() == 0 || y.size() > kMaxExtent) {
    return {};
  }
  // All the axes before the last are spatial ones, but for a batch axis where there are four.
  return g.reshape(matrix, joined(repeated(std::min(rank - 1, kAxes), 1), matrix.shape()));
}

Value convolve_dense_layers(Graph& g, const Node& node) {
  if (node.primitive->as<MatMul>() == nullptr || !is_float(node.outputs[0].dtype())) return {};
  const Value weight = dense_weight(g, node.inputs[1], node.outputs[0]);
  if (!weight) return {};
  return g.apply(Conv({.prefers_xnnpack = g.prefers_xnnpack}), {node.inputs[0], weight});
}

Value without_padding(const Graph& g, const Value& x, double value, const Geometry& geometry,
                      ConvSpec& spec) {
  const auto* pad = g.made_by<Pad>(x);
  if (pad == nullptr || geometry.window.transposed || pad->mode != PadMode::constant ||
      pad->value != value) {
    return x;
  }
  const Node& padding = *g.producer(x);
  if (padding.inputs.size() > 1 && padding.inputs[1]) return x;
  const Shape& shape = padding.inputs[0].shape();
  const std::size_t axes = geometry.images.size().size();
  const std::size_t first = shape.size() - axes - (geometry.images.channels_first() ? 0 : 1);
  std::array<PaddingSpec::Pair, kAxes> pairs = {};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Index before = pad->before[axis];
    const Index after = pad->after[axis];
    const bool is_spatial = axis >= first && axis < first + axes;
    if (!is_spatial && (before != 0 || after != 0)) return x;
    if (!is_spatial) continue;
    const Axis& along = geometry.window.axes[kAxes - axes + axis - first];
    pairs[axis - first] = {along.before + before, along.after + after};
    const Index most = std::max(along.before + before, along.after + after);
    if (before < 0 || after < 0 || shape[axis] == 0 || most > kMaxExtent) return x;
  }
  spec.window.padding = std::span<const PaddingSpec::Pair>(pairs.data(), axes);
  return padding.inputs[0];
}

Value fold_padding(Graph& g, const Node& node) {
  const auto* old = node.primitive->as<Conv>();
  if (old == nullptr || old->adjoint_of) return {};
  Conv conv = *old;
  std::vector<Value> inputs = node.inputs;
  const Value padded = pad_after_transpose(g, inputs[0]);
  inputs[0] = without_padding(g, padded, 0, conv.geometry, conv.spec);
  return is_same(inputs[0], padded) ? Value() : g.apply(conv, inputs);
}

Value repeat_for_multiplier(Graph& g, const Node& node) {
  const auto* old = node.primitive->as<Conv>();
  if (old == nullptr || old->adjoint_of || old->spec.kind != ConvSpec::Kind::ordinary ||
      !old->geometry.images.channels_first() ||
      old->geometry.window.out_pixels() < old->geometry.window.in_pixels() / 4) {
    return {};
  }
  std::vector<Value> inputs = node.inputs;
  Shape shape = inputs[0].shape();
  const Index outputs = node.outputs[0].shape()[1];
  const Index groups = old->spec.groups;
  if (groups < 4 || shape.size() != old->geometry.images.size().size() + 2 || shape[1] != groups ||
      outputs == groups || outputs > 4 * groups)
    return {};
  const Dims to_last = joined(joined({0}, part(identity_axes(shape.size()), 2)), {1});
  shape = permuted(shape, to_last);
  const Value each = g.reshape(g.permute(inputs[0], to_last), joined(shape, {1}));
  shape[shape.size() - 1] = outputs;
  const Dims to_first =
      joined({0, std::ssize(shape) - 1}, part(identity_axes(shape.size() - 1), 1));
  inputs[0] = g.permute(g.reshape(g.broadcast(each, {outputs / groups}), shape), to_first);
  Conv conv = *old;
  conv.spec.groups = outputs;
  return g.apply(conv, inputs);
}

Value fold_affine(Graph& g, const Node& node) {
  std::optional<SingleStep> step = single_step(&node);
  if (!step) return {};
  Value x = step->x;
  if (!is_open_convolution(g, x)) {
    x = step->b.tensor();
    step->b = step->x;
    step->swapped = !step->swapped;
  }
  const Op op = step->op;
  const bool adds = op == Op::add || op == Op::sub;
  const bool negates = op == Op::neg || (op == Op::sub && step->swapped);
  const bool scales = op == Op::mul || op == Op::mul_add || (op == Op::div && !step->swapped);
  if (!(adds || negates || scales) || !is_open_convolution(g, x)) return {};
  const Conv conv = *g.made_by<Conv>(x);
  std::vector<Value> inputs = g.producer(x)->inputs;
  if (x.shape() != node.outputs[0].shape() || !are_constants(Inputs(inputs).subspan(1)) ||
      !is_per_channel(g, conv.geometry, step->b) || !is_per_channel(g, conv.geometry, step->c) ||
      (scales && !is_moderate(g, step->b, op == Op::div))) {
    return {};
  }

  const Filter filter = {conv.spec.arranged(view_of(inputs[Conv::kWeight]))};
  // A count is exact only if it is scaled and shifted after its sum.
  if (only_counts(g.engine(), filter)) return {};
  const Shape channels = {outputs_of(filter)};
  for (Operand* operand : {&step->b, &step->c}) {
    if (operand->tensor()) *operand = g.reshape(operand->tensor(), {operand->tensor().size()});
  }
  const auto changed = [&](const Value& list, double absent, const MapStep& how) {
    const Value old = list ? g.reshape(list, channels) : g.filled(absent, x.dtype(), channels);
    return g.map_chain(old, {&how, 1}, x.dtype());
  };
  inputs.resize(Conv::kPostOps);
  inputs[Conv::kBias] = changed(inputs[Conv::kBias], 0, *step);
  if (negates || scales) {
    const MapStep how = {negates ? Op::neg : op == Op::div ? Op::div : Op::mul, step->b};
    inputs[Conv::kFactors] =
        g.reshape(changed(inputs[Conv::kFactors], 1, how), {filter.groups(), 1, filter.outputs()});
  }
  return absorb(g, x, node, conv, inputs);
}

}  // namespace convkit::detail::graph
