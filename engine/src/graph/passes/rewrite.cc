// Applies rules throughout a graph, and what the rules share.
#include <algorithm>

#include "graph/passes/passes.h"
#include "primitives/conv.h"
#include "primitives/elementwise.h"

namespace convkit::detail::graph {

void apply_rules(Graph& g, std::span<const Rule> rules) {
  g.remove_dead_nodes();
  for (const Rule rule : rules) g.rewrite([&](const Node& node) { return rule(g, node); });
}

void optimize_for_plan(Graph& g) {
  apply_rules(g, kRules);
  apply_rules(g, std::array<Rule, 1>{chain_convolutions});
}

bool has_one_float_type(const Node& node) {
  const DType dtype = node.outputs[0].dtype();
  return is_float(dtype) &&
         std::ranges::all_of(node.inputs, [&](const Value& x) { return !x || x.dtype() == dtype; });
}

std::optional<SingleStep> single_step(const Node* node) {
  const auto* map = node != nullptr ? node->primitive->as<Elementwise>() : nullptr;
  if (map == nullptr || map->steps.size() != 1 || !node->inputs[0] || !has_one_float_type(*node)) {
    return std::nullopt;
  }
  return SingleStep{map->steps.step(0, Inputs(node->inputs).subspan(1)), node->inputs[0]};
}

bool is_open_convolution(const Graph& g, const Value& x) {
  const auto* conv = g.made_by<Conv>(x);
  return conv != nullptr && g.uses(x) == 1 && conv->post_ops.empty() && conv->clamp == Clamp{} &&
         !conv->adjoint_of;
}

Value absorb(Graph& g, const Value& x, const Node& next, const Primitive& primitive,
             Inputs inputs) {
  // The list names a layer in a profile, where more would not be read.
  constexpr std::size_t kMostNames = 12;
  Node& head = *g.producer(x);
  g.update(head, primitive, inputs);
  const Origin* last = head.fused.empty() ? head.origin : head.fused.back();
  if (next.origin != nullptr && next.origin != last && head.fused.size() < kMostNames) {
    head.fused.push_back(next.origin);
  }
  return x;
}

}  // namespace convkit::detail::graph
