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

/// Whether `operand` is known, and the same for every pixel of the result of `conv`.
bool is_per_channel(const Graph& g, const Conv& conv, const Operand& operand) {
  if (operand.is_number()) return true;
  const Shape& shape = operand.tensor().shape();
  const std::size_t added = conv.geometry.output.size() - shape.size();
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] != 1 && i + added != conv.geometry.images.rule().channel_axis) return false;
  }
  return g.is_constant(operand.tensor());
}

/// Whether a factor, or with `divides` a divisor, can go into the weights. Infinite weights would
/// give NaN where the layer's own result, times the factor, is an infinity.
bool is_moderate(Graph& g, const Operand& operand, bool divides) {
  if (operand.tensor() && operand.tensor().size() > Builder::kLongestList) return false;
  const auto numbers = operand.tensor() ? g.reals(operand.tensor()) : std::vector{operand.number()};
  return std::ranges::all_of(
      numbers, [&](double number) { return std::abs(divides ? 1 / number : number) < 0x1p60; });
}

}  // namespace

Value convolve_dense_layers(Graph& g, const Node& node) {
  if (node.primitive->as<MatMul>() == nullptr) return {};
  const Value& matrix = node.inputs[1];
  const Value& y = node.outputs[0];
  const std::size_t rank = y.shape().size();
  if (!is_float(y.dtype()) || !g.is_constant(matrix) || matrix.shape().size() != 2 ||
      rank > kAxes + 2 || matrix.size() == 0 || y.size() == 0 || y.size() > kMaxExtent) {
    return {};
  }
  // All the axes before the last are spatial ones, but for a batch axis where there are four.
  const Shape weight = joined(repeated(std::min(rank - 1, kAxes), 1), matrix.shape());
  return g.apply(Conv({.prefers_xnnpack = g.prefers_xnnpack}),
                 {node.inputs[0], g.reshape(matrix, weight)});
}

Value fold_padding(Graph& g, const Node& node) {
  const auto* old = node.primitive->as<Conv>();
  const auto* pad = old != nullptr ? g.made_by<Pad>(node.inputs[0]) : nullptr;
  if (pad == nullptr || old->geometry.window.transposed || old->adjoint_of ||
      pad->mode != PadMode::constant || pad->value != 0) {
    return {};
  }
  const Node& padding = *g.producer(node.inputs[0]);
  if (padding.inputs.size() > 1 && padding.inputs[1]) return {};
  const Shape& shape = padding.inputs[0].shape();
  const std::size_t axes = old->spec.window.kernel.size();
  const std::size_t first = shape.size() - axes - (old->geometry.images.channels_first() ? 0 : 1);
  std::array<PaddingSpec::Pair, kAxes> pairs = {};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Index before = pad->before[axis];
    const Index after = pad->after[axis];
    const bool is_spatial = axis >= first && axis < first + axes;
    if (!is_spatial && (before != 0 || after != 0)) return {};
    if (!is_spatial) continue;
    const Axis& along = old->geometry.window.axes[kAxes - axes + axis - first];
    pairs[axis - first] = {along.before + before, along.after + after};
    const Index most = std::max(along.before + before, along.after + after);
    if (before < 0 || after < 0 || shape[axis] == 0 || most > kMaxExtent) return {};
  }
  Conv conv = *old;
  conv.spec.window.padding = std::span<const PaddingSpec::Pair>(pairs.data(), axes);
  std::vector<Value> inputs = node.inputs;
  inputs[0] = padding.inputs[0];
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
      !is_per_channel(g, conv, step->b) || !is_per_channel(g, conv, step->c) ||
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
