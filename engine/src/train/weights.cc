#include "train/weights.h"

#include <algorithm>

#include "core/copy.h"
#include "core/tensor_state.h"
#include "onnx/operators/definition.h"

namespace convkit::detail {

using namespace onnx;

namespace {

using Role = InputRule::Role;

/// How the nodes read one of the file's names.
struct Readers {
  int count = 0;
  bool statistic = false;
  /// As a setting, such as a bound or an exponent, or only for its shape.
  bool setting = false;
  /// As something that a shape or a branch depends on.
  bool known = false;
  /// As the weight or bias of a layer.
  bool layer = false;
};

bool is_one_of(const Node& node, std::initializer_list<std::string_view> operators) {
  return std::ranges::find(operators, node.definition->name) != operators.end();
}

/// Visits the nodes of a body and of the bodies within it, readers before what they read.
void for_each_node_backwards(const Body& body, FunctionRef<void(const Node&)> visit) {
  for (std::size_t i = body.nodes.size(); i-- > 0;) {
    for (const Body& inner : body.nodes[i].bodies) for_each_node_backwards(inner, visit);
    visit(body.nodes[i]);
  }
}

std::vector<Readers> find_readers(const File& file) {
  std::vector<Readers> all(file.names.size());
  for_each_node_backwards(file.graph, [&](const Node& node) {
    const bool is_known = std::ranges::any_of(
        node.outputs, [&](Id name) { return name != kNone && all[name].known; });
    for (std::size_t place = 0; place < node.inputs.size(); ++place) {
      const Role role = node.definition->role(place);
      if (node.inputs[place] == kNone || role == Role::measured) continue;
      Readers& readers = all[node.inputs[place]];
      ++readers.count;
      readers.statistic |= role == Role::statistic;
      readers.setting |= is_one_of(node, {"Equal", "Greater", "Less", "Mod", "Floor", "Ceil"}) ||
                         (place > 0 && is_one_of(node, {"Clip", "Pow"}));
      readers.layer |= place > 0 && (role == Role::floating || role == Role::parameter ||
                                     is_one_of(node, {"PRelu", "Gemm"}));
      readers.known |= role == Role::known || (is_known && !readers.layer);
    }
  });
  return all;
}

void read_weights_directly(Body& body, const std::vector<Id>& weight_behind) {
  const auto replace = [&](std::vector<Id>& names) {
    for (Id& name : names) {
      if (name != kNone && weight_behind[name] != kNone) name = weight_behind[name];
    }
  };
  replace(body.outputs);
  for (Node& node : body.nodes) {
    replace(node.inputs);
    // A body reads a weight without capturing it.
    std::erase_if(node.captures, [&](Id name) { return weight_behind[name] != kNone; });
    for (Body& inner : node.bodies) read_weights_directly(inner, weight_behind);
  }
}

}  // namespace

void separate_copies(Engine& engine, File& file) {
  std::vector<Id> weights(file.names.size(), kNone);
  for (Id i = 0; i < file.weights.size(); ++i) {
    if (file.weights[i].name != kNone) weights[file.weights[i].name] = i;
  }
  // As with external data, a small file must not fill the memory.
  Index allowance = 64 * file.bytes + (1 << 24);
  std::vector<Node> nodes;
  for (Node& node : file.graph.nodes) {
    const Id source = is_one_of(node, {"Identity"}) ? weights[node.inputs[0]] : kNone;
    const View* view = source == kNone ? nullptr : &view_of(file.weights[source].tensor);
    if (view == nullptr || !file.names[node.outputs[0]].is_public || !is_float(view->dtype) ||
        view->size() > allowance / 8) {
      nodes.push_back(std::move(node));
      continue;
    }
    allowance -= view->size() * element_size(view->dtype);
    weights[node.outputs[0]] = static_cast<Id>(file.weights.size());
    file.weights.push_back({.tensor = copy_of(engine, *view, view->dtype),
                            .shape = view->shape,
                            .stored = file.weights[source].stored,
                            .name = node.outputs[0]});
  }
  file.graph.nodes = std::move(nodes);
}

void skip_widening_casts(File& file) {
  std::vector<Id> weight_behind(file.names.size(), kNone);
  for (const Weight& weight : file.weights) {
    if (weight.name != kNone && weight.tensor && weight.tensor.dtype() == DType::float32) {
      weight_behind[weight.name] = weight.name;
    }
  }
  std::vector<bool> is_output(file.names.size());
  for (const Id name : file.graph.outputs) is_output[name] = true;
  std::vector<Node> nodes;
  for (Node& node : file.graph.nodes) {
    const bool widens = is_one_of(node, {"Cast"}) &&
                        node.attribute("to")->integers[0] == static_cast<Index>(DType::float32);
    if (widens && weight_behind[node.inputs[0]] != kNone && !is_output[node.outputs[0]]) {
      weight_behind[node.outputs[0]] = weight_behind[node.inputs[0]];
    } else {
      nodes.push_back(std::move(node));
    }
  }
  file.graph.nodes = std::move(nodes);
  read_weights_directly(file.graph, weight_behind);
}

ModelWeights find_weights(const File& file) {
  const std::vector<Readers> all = find_readers(file);
  std::vector<bool> is_own_buffer(file.names.size());
  ModelWeights found;
  for (const Weight& weight : file.weights) {
    if (weight.name == kNone || !is_float(weight.stored) || !file.names[weight.name].is_public)
      continue;
    const Readers& readers = all[weight.name];
    // The numbers in a formula, such as the 3 and the 6 of a hard swish, have no axes or are
    // shared.
    const Index size = weight.tensor.size();
    const bool is_number = size == 1 && (weight.shape.empty() || readers.count > 1);
    if (readers.count == 0 || size == 0 || readers.setting || readers.known ||
        (is_number && !readers.layer))
      continue;
    (readers.statistic ? found.buffers : found.parameters)[file.names[weight.name].text] =
        weight.tensor;
    found.all.push_back(&weight);
    found.is_buffer.push_back(readers.statistic);
    is_own_buffer[weight.name] = readers.statistic && readers.count == 1;
  }
  for_each_node_backwards(file.graph, [&](const Node& node) {
    for (std::size_t place = 0; place < node.inputs.size(); ++place) {
      if (node.definition->role(place) == Role::statistic && !is_own_buffer[node.inputs[place]]) {
        found.shares_statistics = &node;
      }
    }
  });
  return found;
}

}  // namespace convkit::detail
