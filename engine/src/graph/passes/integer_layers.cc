// The rule that turns products with quantised weights into integer layers.
#include <algorithm>
#include <cmath>

#include "core/copy.h"
#include "core/tensor_state.h"
#include "graph/passes/integers.h"
#include "primitives/conv.h"
#include "primitives/copy.h"
#include "primitives/gather.h"
#include "primitives/matmul.h"
#include "primitives/prepared.h"

namespace convkit::detail::graph {
namespace {

using Op = ElementOp;
using Result = Requantize::Result;

/// A constant in memory of its own, as the kernels' lists must be.
Value own_list(const Graph& g, const View& view, DType dtype) {
  return copy_of(g.engine(), view, dtype);
}

/// A weight's scale or zero point as `[groups, outputs]`, unless it differs within one sum.
Value per_output(const Graph& g, const ConvSpec& spec, const Value& list, const Shape& weight,
                 DType dtype) {
  const View view = spec.arranged(view_of(list).broadcast(weight));
  for (const std::size_t axis : {0U, 1U, 2U, 4U}) {
    if (view.shape[axis] > 1 && view.strides[axis] != 0) return {};
  }
  return own_list(g, view.permuted({3, 5}), dtype);
}

/// The integer layer of a convolution or, without `spec`, of a matrix product, whose result is like
/// `y`. Without the two scales, it gives the sums.
Value integer_layer(Graph& g, const std::optional<ConvSpec>& spec, const Quantized& x,
                    const Quantized& weight, const Value& y) {
  if (x.x.size() == 0 || y.size() == 0 || x.zero_point.size() != 1 ||
      !are_constants({weight.x, weight.scale, weight.zero_point})) {
    return {};
  }
  IntegerConv conv(spec.value_or(ConvSpec{.prefers_xnnpack = g.prefers_xnnpack}));
  std::vector<Value> inputs(IntegerConv::kPostOps);
  const Value filter = spec ? weight.x : dense_weight(g, weight.x, y);
  if (!filter) return {};
  inputs[IntegerConv::kInput] = x.x;
  inputs[IntegerConv::kInputZero] = x.zero_point;
  inputs[IntegerConv::kWeight] = filter;
  inputs[IntegerConv::kWeightZeros] =
      per_output(g, conv.spec, weight.zero_point, filter.shape(), DType::int32);
  if (!inputs[IntegerConv::kWeightZeros]) return {};
  if (x.scale) {
    const Value scales = per_output(g, conv.spec, weight.scale, filter.shape(), DType::float32);
    if (!scales) return {};
    inputs[IntegerConv::kInputScale] = x.scale;
    inputs[IntegerConv::kScales] = g.reshape(scales, {scales.size()});
  } else {
    conv.result = Result::totals;
  }
  if (spec && g.is_constant(x.zero_point)) {
    conv.resolve(ViewsOf(inputs));
    inputs[0] = without_padding(g, x.x, g.reals(x.zero_point)[0], conv.geometry, conv.spec);
  }
  return g.apply(conv, inputs);
}

/// A quantised weight that a product reads, as it is or transposed.
struct WeightOperand {
  const Node* node = nullptr;
  const DequantizeWeight* primitive = nullptr;
  bool transposes = false;
};

WeightOperand weight_operand(const Graph& g, const Value& x) {
  const auto* permute = g.made_by<Permute>(x);
  const bool transposes = permute != nullptr && permute->order() == Dims{1, 0};
  const Value& weight = transposes ? g.producer(x)->inputs[0] : x;
  return {g.producer(weight), g.made_by<DequantizeWeight>(weight), transposes};
}

Value compact_product(Graph& g, const Node& node, const WeightOperand& weight) {
  const DequantizeWeight& primitive = *weight.primitive;
  const std::size_t summed = weight.transposes ? 1 : 0;
  if (primitive.shape.size() != 2 || node.inputs[0].size() == 0 || node.outputs[0].size() == 0 ||
      g.made_by<DequantizeWeight>(node.inputs[0]) != nullptr || g.is_constant(node.inputs[0])) {
    return {};
  }
  const auto [levels, scale, zero_point] = parts_of(*weight.node);
  for (const Value& list : {scale, zero_point}) {
    const Shape shape = joined(repeated(2 - list.shape().size(), 1), list.shape());
    if (primitive.block != 0 ? primitive.axis != summed : shape[summed] != 1) return {};
  }
  return g.apply(CompactProduct(primitive, weight.transposes),
                 {node.inputs[0], levels, scale, zero_point});
}

/// `conv` is null for a `MatMul`.
Value quantized_product(Graph& g, const Node& node, const Conv* conv) {
  const WeightOperand weight = weight_operand(g, node.inputs[1]);
  if (weight.primitive == nullptr) return {};
  const bool is_plain = weight.primitive->block == 0;
  const std::optional<Quantized> x = is_plain ? integers_behind(g, node.inputs[0]) : std::nullopt;
  Value y;
  if (x) {
    Quantized parts = parts_of(*weight.node);
    for (Value* part : {&parts.x, &parts.scale, &parts.zero_point}) {
      if (weight.transposes) *part = g.permute(g.broadcast(*part, weight.primitive->shape), {1, 0});
    }
    y = integer_layer(g, conv != nullptr ? std::optional(conv->spec) : std::nullopt, *x, parts,
                      node.outputs[0]);
  }
  if (conv == nullptr) return y ? y : compact_product(g, node, weight);
  if (!y || node.inputs.size() <= Conv::kBias || !node.inputs[Conv::kBias]) return y;
  const Value& bias = node.inputs[Conv::kBias];
  if (!g.is_constant(bias)) {
    const std::size_t after = y.shape().size() - 1 - conv->geometry.images.rule().channel_axis;
    return g.map(Op::add, y, g.reshape(bias, joined({bias.size()}, repeated(after, 1))));
  }
  Node& layer = *g.producer(y);
  layer.inputs[IntegerConv::kBiases] =
      own_list(g, view_of(g.reshape(bias, {bias.size()})), DType::float32);
  return y;
}

/// Moves a factor or a term for each channel into an integer layer's lists. Dynamic quantisation
/// multiplies the sums by `input_scale * weight_scales`, and that moves too.
Value fold_into_lists(Graph& g, const Node& node) {
  std::optional<SingleStep> step = single_step(&node);
  if (!step) return {};
  const Op op = step->op;
  if ((op == Op::add || op == Op::mul) && open_integer_convolution(g, step->x) == nullptr) {
    const Value other = step->b.tensor();
    step->b = std::exchange(step->x, other);
  }
  const IntegerConv* conv = open_integer_convolution(g, step->x);
  const bool adds = op == Op::add || op == Op::sub;
  const bool scales = op == Op::mul || op == Op::div || op == Op::mul_add;
  if (conv == nullptr || !(adds || scales) || step->swapped ||
      step->x.shape() != node.outputs[0].shape()) {
    return {};
  }
  std::vector<Value> inputs = g.producer(step->x)->inputs;
  const auto is_computed_scalar = [&](const Value& x) {
    return x && !g.is_constant(x) && x.size() == 1;
  };
  if (op == Op::mul && !inputs[IntegerConv::kInputScale] && !inputs[IntegerConv::kBiases]) {
    std::optional<SingleStep> factors = single_step(g.producer(step->b.tensor()));
    if (factors && factors->op == Op::mul && is_computed_scalar(factors->b.tensor())) {
      const Value scalar = factors->b.tensor();
      factors->b = std::exchange(factors->x, scalar);
    }
    if (factors && factors->op == Op::mul && is_computed_scalar(factors->x)) {
      inputs[IntegerConv::kInputScale] = factors->x;
      step->b = factors->b;
    }
  }
  if (!is_per_channel(g, conv->geometry, step->b) || !is_per_channel(g, conv->geometry, step->c))
    return {};
  for (Operand* operand : {&step->b, &step->c}) {
    if (operand->tensor()) *operand = g.reshape(operand->tensor(), {operand->tensor().size()});
  }
  const auto change = [&](std::size_t place, double absent, const MapStep& how) {
    Value& list = inputs[place];
    if (!list) list = g.filled(absent, DType::float32, {inputs[IntegerConv::kWeightZeros].size()});
    list = g.map_chain(list, {&how, 1}, DType::float32);
  };
  if (scales) change(IntegerConv::kScales, 1, {op == Op::div ? Op::div : Op::mul, step->b});
  if (!scales || op == Op::mul_add || inputs[IntegerConv::kBiases])
    change(IntegerConv::kBiases, 0, *step);
  return absorb(g, step->x, node, *conv, inputs);
}

/// A cast of an integer layer's sums to float32, or the casts around a maximum pool of bytes.
Value fold_cast(Graph& g, const Node& node) {
  const Value& x = node.inputs[0];
  const DType dtype = node.outputs[0].dtype();
  const Node* source = g.producer(x);
  // A cast without an origin is the copy into an output.
  if (source == nullptr || node.origin == nullptr || g.uses(x) != 1) return {};
  const auto* sums = g.made_by<IntegerConv>(x);
  if (sums != nullptr && sums->result == Result::totals && dtype == DType::float32) {
    IntegerConv conv = *sums;
    conv.result = Result::floats;
    return name_after(g, g.apply(conv, source->inputs), *source, {});
  }
  const auto* product = g.made_by<IntegerProduct>(x);
  if (product != nullptr && dtype == DType::float32) {
    g.set_origin(source->origin);
    const Value one = g.filled(1, DType::float32, {});
    const Value left = dequantize(g, {source->inputs[0], one, source->inputs[2]});
    return product->in_floats(g, left, dequantize(g, {source->inputs[1], one, source->inputs[3]}));
  }
  const auto* pool = g.made_by<Pool>(x);
  if (pool == nullptr || pool->quantized() != QuantizedRule::compares || !is_8_bit(dtype) ||
      g.made_by<Cast>(source->inputs[0]) == nullptr) {
    return {};
  }
  const Value& bytes = g.producer(source->inputs[0])->inputs[0];
  if (bytes.dtype() != dtype || bytes.size() == 0) return {};
  const int low = dtype == DType::int8 ? -128 : 0;
  const Quantization same = {dtype, 1, 0, low, low + 255};
  return name_after(g, g.apply(IntegerPool(*pool, same, same), {bytes}), *source, {});
}

/// Takes the rows of a quantised table, such as a text encoder's, before they are dequantised.
Value gather_integers(Graph& g, const Node& node, const Gather& gather) {
  const auto* table = g.made_by<DequantizeWeight>(node.inputs[0]);
  if (table == nullptr || table->block != 0 || gather.kind != Indexing::Kind::slices ||
      gather.axis != 0) {
    return {};
  }
  Quantized parts = parts_of(*g.producer(node.inputs[0]));
  for (Value* part : {&parts.x, &parts.scale, &parts.zero_point}) {
    const Shape& shape = part->shape();
    if (shape.size() != table->shape.size()) continue;
    *part = shape[0] == table->shape[0] ? g.apply(gather, {*part, node.inputs[1]})
                                        : g.reshape(*part, detail::part(shape, 1));
  }
  return dequantize(g, parts);
}

}  // namespace

const IntegerConv* open_integer_convolution(const Graph& g, const Value& x) {
  const auto* conv = g.made_by<IntegerConv>(x);
  const bool is_open = conv != nullptr && g.uses(x) == 1 && conv->result == Result::floats &&
                       conv->post_ops.empty() && conv->clamp == Clamp{};
  return is_open ? conv : nullptr;
}

Value compute_in_integers(Graph& g, const Node& node) {
  const Primitive& primitive = *node.primitive;
  if (primitive.as<Quantize>() != nullptr) return requantize(g, node);
  if (primitive.as<Cast>() != nullptr) return fold_cast(g, node);
  if (primitive.as<MatMul>() != nullptr) return quantized_product(g, node, nullptr);
  if (const auto* conv = primitive.as<Conv>()) return quantized_product(g, node, conv);
  if (const auto* gather = primitive.as<Gather>()) return gather_integers(g, node, *gather);
  if (const auto* product = primitive.as<IntegerProduct>()) {
    return integer_layer(g, product->conv, {node.inputs[0], {}, node.inputs[2]},
                         {node.inputs[1], {}, node.inputs[3]}, node.outputs[0]);
  }
  return fold_into_lists(g, node);
}

Value fuse_ranges(Graph& g, const Node& node) {
  if (node.primitive->as<QuantizeDynamically>() == nullptr) return {};
  const auto* old = g.made_by<IntegerConv>(node.inputs[0]);
  if (old == nullptr) return {};
  Node& layer = *g.producer(node.inputs[0]);
  IntegerConv conv = *old;
  conv.finds_range = true;
  g.update(layer, conv, layer.inputs);
  g.update(*g.producer(node.outputs[0]), QuantizeDynamically(), {node.inputs[0], layer.outputs[1]});
  return {};
}

}  // namespace convkit::detail::graph
