// The rules that apply element-wise functions while their input is in registers or cache.
#include "graph/passes/integers.h"
#include "primitives/conv.h"
#include "primitives/elementwise.h"
#include "primitives/normalize.h"

namespace convkit::detail::graph {
namespace {

using Op = ElementOp;

/// How much it is worth to append the `steps` of `next` to the node of `x`; 0 if that cannot be.
int merit(const Graph& g, const Value& x, const Node& next, std::size_t steps) {
  const Node* head = g.producer(x);
  if (head == nullptr || g.uses(x) != 1 || x.shape() != next.outputs[0].shape()) return 0;
  if (const auto* conv = head->primitive->as<Conv>()) {
    return conv->post_ops.size() + steps <= kMaxSteps ? 2 : 0;
  }
  if (const auto* conv = g.made_by<IntegerConv>(x)) {
    return conv->post_ops.size() + steps <= kMaxSteps ? 2 : 0;
  }
  if (const auto* norm = g.made_by<Normalize>(x)) {
    const bool has_room = norm->post_ops.size() + steps <= Normalize::kMostPostOps;
    return norm->kind == Normalize::Kind::group && has_room && x.dtype() == compute_type(x.dtype())
               ? 1
               : 0;
  }
  const auto* map = head->primitive->as<Elementwise>();
  return map != nullptr && map->steps.size() + steps <= kMaxSteps && has_one_float_type(*head) ? 1
                                                                                               : 0;
}

template <class Clamping>
Value with_clamp(Graph& g, const Value& x, const Node& next, Clamping head, const Clamp& clamp) {
  head.clamp = clamp;
  return absorb(g, x, next, head, g.producer(x)->inputs);
}

}  // namespace

std::optional<Clamp> clamp_of(const Node* node) {
  const auto step = single_step(node);
  if (!step || !step->b.is_number() || !step->c.is_number()) return {};
  Clamp clamp;
  const bool both = step->op == Op::clamp && !step->swapped;
  if (both || step->op == Op::relu || step->op == Op::max) clamp.low = step->b.number();
  if (both) clamp.high = step->c.number();
  if (step->op == Op::min) clamp.high = step->b.number();
  const bool ordered = clamp.low < clamp.high;  // False for a NaN, too.
  if (!ordered || clamp == Clamp{}) return {};
  return clamp;
}

Value fuse_clamps(Graph& g, const Node& node) {
  const std::optional<Clamp> bounds = clamp_of(&node);
  if (!bounds) return {};
  const Clamp clamp = *bounds;
  const Value& x = node.inputs[0];
  if (const IntegerConv* conv = open_integer_convolution(g, x))
    return with_clamp(g, x, node, *conv, clamp);
  if (is_open_convolution(g, x)) return with_clamp(g, x, node, *g.made_by<Conv>(x), clamp);
  const auto* norm = g.made_by<Normalize>(x);
  if (norm == nullptr || g.uses(x) != 1 || norm->clamp != Clamp{}) return {};
  return with_clamp(g, x, node, *norm, clamp);
}

Value fuse_post_ops(Graph& g, const Node& node) {
  const auto* map = node.primitive->as<Elementwise>();
  if (map == nullptr || !node.inputs[0] || !has_one_float_type(node)) return {};
  const Inputs operands = Inputs(node.inputs).subspan(1);
  const std::size_t count = map->steps.size();
  Value x = node.inputs[0];
  MapStep first = map->steps.step(0, operands);
  if (merit(g, first.b.tensor(), node, count) > merit(g, x, node, count)) {
    const Value other = first.b.tensor();
    first.b = std::exchange(x, other);
    first.swapped = !first.swapped;
  }
  if (merit(g, x, node, count) == 0) return {};

  const Node& head = *g.producer(x);
  Values inputs;
  for (const Value& input : head.inputs) inputs.push_back(input);
  const auto append_to = [&](PostOps& post_ops) {
    for (std::size_t i = 0; i < count; ++i) {
      post_ops.append(i == 0 ? first : map->steps.step(i, operands), inputs);
    }
  };
  const auto extended = [&](auto layer) {
    while (inputs.size() < decltype(layer)::kPostOps) inputs.push_back({});
    append_to(layer.post_ops);
    return absorb(g, x, node, layer, inputs);
  };
  if (const auto* conv = head.primitive->as<Conv>()) return extended(*conv);
  if (const auto* conv = head.primitive->as<IntegerConv>()) return extended(*conv);
  if (const auto* norm = head.primitive->as<Normalize>()) return extended(*norm);
  Elementwise chain = *head.primitive->as<Elementwise>();
  append_to(chain.steps);
  return absorb(g, x, node, chain, inputs);
}

}  // namespace convkit::detail::graph
