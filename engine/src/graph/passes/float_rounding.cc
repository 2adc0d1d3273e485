// The rule for what no integer layer has taken: 16-bit tensors, float layers between quantised
// tensors, and products of two computed operands.
#include "graph/passes/integers.h"
#include "primitives/conv.h"
#include "primitives/prepared.h"

namespace convkit::detail::graph {
namespace {

using Op = ElementOp;

/// A `Dequantize` of a `Quantize` needs no integers. As a function of floats, it can join the layer
/// before it.
Value without_integers(Graph& g, const Node& node) {
  const Quantized after = parts_of(node);
  const auto* quantize = g.made_by<Quantize>(after.x);
  if (quantize == nullptr || g.uses(after.x) != 1) return {};
  const auto [x, scale, zero_point] = parts_of(*g.producer(after.x));
  const auto same = [&](const Value& a, const Value& b) {
    return is_same(a, b) || (are_constants({a, b}) && same_elements(g.engine(), a, b));
  };
  if (!same(scale, after.scale) || !same(zero_point, after.zero_point)) return {};
  const auto level_of = [&](double bound) {
    const MapStep step = {.op = Op::sub, .b = bound, .swapped = true};
    return g.map_chain(zero_point, {&step, 1}, DType::float32);
  };
  const Value low = level_of(quantize->low);
  if (quantize->high - quantize->low == 255) return g.map(Op::fake_quantize, x, scale, low);
  const Value levels = g.map(Op::quantize, x, scale);
  return g.map(Op::mul, g.map(Op::clamp, levels, low, level_of(quantize->high)), scale);
}

/// A transform's error would make the next rounding fall the other way now and then.
void sum_directly(Graph& g, const Node& node) {
  const auto* old = node.primitive->as<Conv>();
  if (old == nullptr || old->spec.algorithm != Algorithm::automatic || old->spec.prefers_xnnpack ||
      g.made_by<Dequantize>(node.inputs[0]) == nullptr) {
    return;
  }
  Conv conv = *old;
  conv.spec.algorithm = Algorithm::direct;
  g.update(*g.producer(node.outputs[0]), conv, node.inputs);
}

}  // namespace

Value expand_weights(Graph& g, const Node& node) {
  if (const auto* weight = node.primitive->as<DequantizeWeight>())
    return weight->floats(g.engine(), node.inputs);
  if (const auto* product = node.primitive->as<IntegerProduct>())
    return product->exactly(g, node.inputs);
  sum_directly(g, node);
  // What has read such weights alone is now a constant. The copy into an output has no origin.
  const bool folds =
      node.outputs.size() == 1 && node.origin != nullptr && are_constants(node.inputs);
  return folds ? g.apply(*node.primitive, node.inputs) : Value();
}

Value round_in_floats(Graph& g, const Node& node) {
  return node.primitive->as<Dequantize>() != nullptr ? without_integers(g, node) : Value();
}

}  // namespace convkit::detail::graph
