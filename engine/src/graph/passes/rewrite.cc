// Applies rules throughout a graph, and what the rules share.
#include <algorithm>

#include "graph/passes/passes.h"
#include "primitives/conv.h"
#include "primitives/elementwise.h"

namespace convkit::detail::graph {
namespace {

void add_name(Node& node, const Origin* origin) {
  // The list names a layer in a profile, where more would not be read.
  constexpr std::size_t kMostNames = 16;
  const Origin* last = node.fused.empty() ? node.origin : node.fused.back();
  if (origin != nullptr && origin != last && node.fused.size() < kMostNames)
    node.fused.push_back(origin);
}

}  // namespace

void apply_rules(Graph& g, std::span<const Rule> rules) {
  g.remove_dead_nodes();
  for (const Rule rule : rules) g.rewrite([&](const Node& node) { return rule(g, node); });
}

void optimize_for_plan(Graph& g) {
  apply_rules(g, std::array<Rule, 1>{fuse_attention});
  apply_rules(g, kRules);
  apply_rules(g, std::array<Rule, 2>{chain_convolutions, fuse_ranges});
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

Value name_after(Graph& g, Value x, const Node& head, std::initializer_list<const Node*> others) {
  Node* node = g.producer(x);
  if (node == nullptr) return x;
  node->origin = head.origin;
  node->fused = head.fused;
  for (const Node* other : others) {
    add_name(*node, other->origin);
    for (const Origin* origin : other->fused) add_name(*node, origin);
  }
  return x;
}

Value absorb(Graph& g, const Value& x, const Node& next, const Primitive& primitive,
             Inputs inputs) {
  Node& head = *g.producer(x);
  g.update(head, primitive, inputs);
  add_name(head, next.origin);
  return x;
}

}  // namespace convkit::detail::graph
