// The rules that let a quantised network run on floats.
//
// The first splits each `Quantize` into a rounding, which later rules fuse into the layer before,
// and a lossless `Quantize`. That one moves down past all that only selects elements. The second
// cancels it against the `Dequantize` that it meets. It stays only where integers are needed.
#include <algorithm>

#include "graph/passes/passes.h"
#include "primitives/conv.h"
#include "primitives/copy.h"
#include "primitives/matmul.h"
#include "primitives/pad.h"
#include "primitives/prepared.h"
#include "primitives/quantize.h"

namespace convkit::detail::graph {
namespace {

using Op = ElementOp;

/// The most nodes that the search above one `Quantize` visits, which keeps planning linear.
constexpr int kMostVisits = 64;

Quantized inputs_of(const Node& node) { return {node.inputs[0], node.inputs[1], node.inputs[2]}; }

bool is_per_tensor(const Quantized& q) {
  return q.scale.shape().empty() && q.zero_point.shape().empty();
}

bool have_same_parameters(const Graph& g, const Quantized& a, const Quantized& b) {
  const auto same = [&](const Value& x, const Value& y) {
    return is_same(x, y) || (are_constants({x, y}) && same_elements(g.engine(), x, y));
  };
  return same(a.scale, b.scale) && same(a.zero_point, b.zero_point);
}

bool rearranges(const Node& node) {
  return node.primitive->quantized() == QuantizedRule::rearranges;
}

/// Whether each element of the result of `node` is one of its data.
bool selects(const Node& node) { return node.primitive->quantized() != QuantizedRule::computes; }

/// How many of the first inputs of such a node are its data.
std::size_t data_count(const Node& node) { return rearranges(node) ? node.inputs.size() : 1; }

/// Rounds float tensors to the values that one `Quantize` can express.
class Rounding {
 public:
  Rounding(Graph& g, const Quantize& range, const Quantized& parameters)
      : g_(g), range_(range), parameters_(parameters) {}

  /// `x` rounded, as early as that can be done.
  Value rounded(const Value& x) {
    if (!is_per_tensor(parameters_)) return rounded_here(x);
    if (is_rounded(x)) return x;
    const Node* node = g_.producer(x);
    if (node == nullptr || !rearranges(*node) || g_.uses(x) != 1 || --visits_left_ < 0) {
      return rounded_here(x);
    }
    std::vector<Value> inputs = node->inputs;
    for (Value& input : inputs) input = rounded(input);
    return g_.apply(*node->primitive, inputs);
  }

 private:
  bool is_rounded(const Value& x) {
    const Node* node = g_.producer(x);
    if (node == nullptr || --visits_left_ < 0) return false;
    if (node->primitive->as<Dequantize>() != nullptr) {
      // With 4 bits, the range is narrower than that of the type.
      return range_.high - range_.low >= 255 &&
             have_same_parameters(g_, inputs_of(*node), parameters_);
    }
    return selects(*node) &&
           std::ranges::all_of(Inputs(node->inputs).first(data_count(*node)),
                               [&](const Value& input) { return is_rounded(input); });
  }

  Value rounded_here(const Value& x) {
    const Value& scale = parameters_.scale;
    const auto from_zero_point = [&](double bound) {
      const MapStep step = {.op = Op::sub, .b = bound, .swapped = true};
      return g_.map_chain(parameters_.zero_point, {&step, 1}, DType::float32);
    };
    const Value low = from_zero_point(range_.low);
    if (range_.high - range_.low == 255) return g_.map(Op::fake_quantize, x, scale, low);
    const Value steps = g_.map(Op::quantize, x, scale);
    return g_.map(Op::mul, g_.map(Op::clamp, steps, low, from_zero_point(range_.high)), scale);
  }

  Graph& g_;
  const Quantize& range_;
  const Quantized& parameters_;
  int visits_left_ = kMostVisits;
};

/// `node`, which selects or pads `integers`, as the same on floats with a `Quantize` after it.
Value sink_quantize(Graph& g, const Node& node, const Value& integers) {
  const auto* quantize = g.made_by<Quantize>(integers);
  if (quantize == nullptr || !quantize->is_lossless) return {};
  const Quantized q = inputs_of(*g.producer(integers));
  if (!is_per_tensor(q)) return {};
  const bool is_known = are_constants({q.scale, q.zero_point});
  std::vector<Value> inputs = node.inputs;
  inputs[0] = q.x;
  Value y;
  if (const auto* old = node.primitive->as<Pad>()) {
    if (!is_known || (inputs.size() > 1 && inputs[1])) return {};
    Pad pad = *old;
    pad.value = (pad.value - g.reals(q.zero_point)[0]) * g.reals(q.scale)[0];
    y = g.apply(pad, inputs);
  } else {
    // Only a positive scale keeps the order of the elements.
    const bool keeps_order = is_known && g.reals(q.scale)[0] > 0;
    if (!selects(node) || (node.primitive->quantized() == QuantizedRule::compares && !keeps_order))
      return {};
    for (std::size_t i = 1; i < data_count(node); ++i) {
      inputs[i] = dequantize(g, {inputs[i], q.scale, q.zero_point});
    }
    y = g.apply(*node.primitive, inputs);
  }
  return g.apply(*quantize, {y, q.scale, q.zero_point});
}

/// `Cast(x)` for the casts around a pool of integers, and for the one after an `IntegerProduct`.
Value fold_cast(Graph& g, const Node& cast) {
  const Node* source = g.producer(cast.inputs[0]);
  const DType dtype = cast.outputs[0].dtype();
  if (source == nullptr) return {};
  // A profile names the new layer after the product or the pool, and not after the cast.
  g.set_origin(source->origin);
  const auto* product = source->primitive->as<IntegerProduct>();
  if (product != nullptr && dtype == DType::float32) {
    return product->in_floats(g, source->inputs[0], source->inputs[1]);
  }
  if (source->primitive->quantized() != QuantizedRule::compares ||
      g.made_by<Cast>(source->inputs[0]) == nullptr ||
      source->inputs[0].dtype() != DType::float32) {
    return {};
  }
  const Value& integers = g.producer(source->inputs[0])->inputs[0];
  return integers.dtype() == dtype ? sink_quantize(g, *source, integers) : Value();
}

/// Dynamic quantisation multiplies a product's sums by `input_scale * weight_scale`. With the first
/// factor moved to the input, what follows the product is constant and folds into its weights.
Value scale_input(Graph& g, const Node& node) {
  const auto step = single_step(&node);
  if (!step || step->op != Op::mul || id_of(step->x) == kNone) return {};
  const auto scales = single_step(g.producer(step->b.tensor()));
  const bool is_product =
      g.made_by<Conv>(step->x) != nullptr || g.made_by<MatMul>(step->x) != nullptr;
  if (!scales || scales->op != Op::mul || !is_product || g.uses(step->x) != 1 ||
      g.made_by<ChooseQuantization>(scales->x) == nullptr) {
    return {};
  }
  const Node& product = *g.producer(step->x);
  if (product.inputs.size() != 2 || g.made_by<Dequantize>(product.inputs[0]) == nullptr) return {};
  Quantized q = inputs_of(*g.producer(product.inputs[0]));
  if (!g.is_constant(q.scale) || !is_per_tensor(q) || g.reals(q.scale)[0] != 1) return {};
  q.scale = scales->x;
  g.set_origin(product.origin);
  const Value y = g.apply(*product.primitive, {dequantize(g, q), product.inputs[1]});
  g.set_origin(node.origin);
  return g.map(Op::mul, y, scales->b);
}

}  // namespace

Value round_in_floats(Graph& g, const Node& node) {
  if (const auto* quantize = node.primitive->as<Quantize>()) {
    const Quantized q = inputs_of(node);
    Quantize lossless = *quantize;
    lossless.is_lossless = true;
    return g.apply(lossless, {Rounding(g, *quantize, q).rounded(q.x), q.scale, q.zero_point});
  }
  // A cast without an origin is the copy into an output.
  if (node.primitive->as<Cast>() != nullptr) {
    return node.origin != nullptr ? fold_cast(g, node) : Value();
  }
  if (node.inputs.empty()) return {};
  const Value sunk = sink_quantize(g, node, node.inputs[0]);
  return sunk ? sunk : scale_input(g, node);
}

Value drop_integers(Graph& g, const Node& node) {
  if (const auto* product = node.primitive->as<IntegerProduct>()) {
    return product->exactly(g, node.inputs[0], node.inputs[1]);
  }
  if (node.primitive->as<Dequantize>() == nullptr) return {};
  const Quantized after = inputs_of(node);
  const auto* quantize = g.made_by<Quantize>(after.x);
  if (quantize == nullptr || !quantize->is_lossless) return {};
  const Quantized before = inputs_of(*g.producer(after.x));
  if (have_same_parameters(g, before, after)) return before.x;
  const Value shift = g.map(Op::sub, g.cast(before.zero_point, DType::float32),
                            g.cast(after.zero_point, DType::float32));
  return g.map(Op::mul, g.map(Op::quantize, before.x, before.scale, shift), after.scale);
}

}  // namespace convkit::detail::graph
