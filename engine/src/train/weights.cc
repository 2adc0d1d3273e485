#include "train/weights.h"

#include <algorithm>

#include "model/operator.h"

namespace convkit::detail {

using namespace model;

namespace {

using Role = InputRule::Role;
using Use = InputRule::Use;

/// How the nodes read one of the network's names.
struct Readers {
  int count = 0;
  bool statistic = false;
  /// As a setting, such as a bound or an exponent, or only for its shape.
  bool setting = false;
  /// As something that a shape or a branch depends on.
  bool known = false;
  /// As the weight or bias of a layer.
  bool layer = false;
  /// As the scale of a quantised tensor, or it is one that a node has found.
  bool scale = false;
  /// Whether an output depends on it other than through a rounding to integers.
  bool has_gradient = false;
};

/// Visits the nodes of a body and of the bodies within it, readers before what they read.
void for_each_node_backwards(const Body& body, FunctionRef<void(const Node&)> visit) {
  for (std::size_t i = body.nodes.size(); i-- > 0;) {
    for (const Body& inner : body.nodes[i].bodies) for_each_node_backwards(inner, visit);
    visit(body.nodes[i]);
  }
}

std::vector<Readers> find_readers(const Network& network) {
  std::vector<Readers> all(network.names.size());
  const auto mark_outputs = [&](const Body& body) {
    for (const Id name : body.outputs) all[name].has_gradient = true;
  };
  mark_outputs(network.graph);
  for_each_node_backwards(network.graph, [&](const Node& node) {
    for (const Body& body : node.bodies) mark_outputs(body);
  });
  for_each_node_backwards(network.graph, [&](const Node& node) {
    const bool has_gradient =
        !node.bodies.empty() || std::ranges::any_of(node.outputs, [&](Id name) {
          return name != kNone && all[name].has_gradient;
        });
    const bool is_known = std::ranges::any_of(
        node.outputs, [&](Id name) { return name != kNone && all[name].known; });
    for (std::size_t place = 0; place < node.inputs.size(); ++place) {
      const Role role = node.definition->role(place);
      if (node.inputs[place] == kNone || role == Role::measured) continue;
      Readers& readers = all[node.inputs[place]];
      ++readers.count;
      readers.statistic |= role == Role::statistic;
      const Use use = node.definition->input(place)->use;
      readers.setting |= use == Use::setting;
      readers.scale |= use == Use::scale;
      readers.has_gradient |= has_gradient && use != Use::rounded;
      if (use == Use::rounded && node.outputs.size() > 1 && node.outputs[1] != kNone)
        all[node.outputs[1]].scale = true;
      readers.layer |=
          use == Use::weight || (place > 0 && (role == Role::floating || role == Role::parameter));
      readers.known |= role == Role::known || (is_known && !readers.layer);
    }
  });
  // The sums of an integer product are multiplied by its input's scale times its weight's.
  for (const Node& node : network.graph.nodes) {
    if (node.inputs.size() != 2 || node.inputs[0] == kNone || node.inputs[1] == kNone) continue;
    for (const std::size_t i : {0U, 1U})
      all[node.inputs[i]].setting |= all[node.inputs[1 - i]].scale;
  }
  return all;
}

}  // namespace

ModelWeights find_weights(const Network& network) {
  const std::vector<Readers> all = find_readers(network);
  std::vector<bool> is_own_buffer(network.names.size());
  ModelWeights found;
  for (const Weight& weight : network.weights) {
    if (weight.name == kNone || !weight.tensor || !is_float(weight.tensor.dtype()) ||
        !network.names[weight.name].is_public)
      continue;
    const Readers& readers = all[weight.name];
    // The numbers in a formula, such as the 3 and the 6 of a hard swish, have no axes or are
    // shared.
    const Index size = weight.tensor.size();
    const bool is_number = size == 1 && (weight.tensor.shape().empty() || readers.count > 1);
    if (readers.count == 0 || size == 0 || readers.setting || readers.known || readers.scale ||
        !readers.has_gradient || (is_number && !readers.layer))
      continue;
    (readers.statistic ? found.buffers : found.parameters)[network.names[weight.name].text] =
        weight.tensor;
    found.all.push_back(&weight);
    found.is_buffer.push_back(readers.statistic);
    is_own_buffer[weight.name] = readers.statistic && readers.count == 1;
  }
  for_each_node_backwards(network.graph, [&](const Node& node) {
    for (std::size_t place = 0; place < node.inputs.size(); ++place) {
      if (node.definition->role(place) == Role::statistic && !is_own_buffer[node.inputs[place]]) {
        found.shares_statistics = &node;
      }
    }
  });
  return found;
}

}  // namespace convkit::detail
