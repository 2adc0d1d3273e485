#include "train/weights.h"

#include <algorithm>

#include "core/copy.h"
#include "core/tensor_state.h"
#include "graph/operators/definition.h"

namespace convkit::detail::graph {
namespace {

/// How the nodes read one of the file's names.
struct Readers {
  int count = 0;
  bool statistic = false;
  /// As a setting, such as a bound or an exponent, or only for its shape.
  bool setting = false;
  /// As the weight or bias of a layer.
  bool layer = false;
};

bool is_one_of(const Node& node, std::initializer_list<std::string_view> operators) {
  return std::ranges::find(operators, node.definition->name) != operators.end();
}

std::vector<Readers> find_readers(const File& file) {
  std::vector<Readers> all(file.names.size());
  for (const Node& node : file.nodes) {
    for (std::size_t place = 0; place < node.inputs.size(); ++place) {
      const Role role = node.definition->role(place);
      if (node.inputs[place] == kNone || role == Role::measured) continue;
      Readers& readers = all[node.inputs[place]];
      ++readers.count;
      readers.statistic |= role == Role::statistic;
      readers.setting |= is_one_of(node, {"Equal", "Greater", "Less", "Mod", "Floor", "Ceil"}) ||
                         (place > 0 && is_one_of(node, {"Clip", "Pow"}));
      readers.layer |= place > 0 && (role == Role::real || is_one_of(node, {"PRelu", "Gemm"}));
    }
  }
  return all;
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
  for (Node& node : file.nodes) {
    const Id source = is_one_of(node, {"Identity"}) ? weights[node.inputs[0]] : kNone;
    const View* view = source == kNone ? nullptr : &view_of(file.weights[source].tensor);
    if (view == nullptr || !is_float(view->dtype) || view->size() > allowance / 8) {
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
  file.nodes = std::move(nodes);
}

ModelWeights find_weights(const File& file) {
  const std::vector<Readers> all = find_readers(file);
  std::vector<bool> is_own_buffer(file.names.size());
  ModelWeights found;
  for (const Weight& weight : file.weights) {
    if (weight.name == kNone || !is_float(weight.stored) || file.names[weight.name].shapes)
      continue;
    const Readers& readers = all[weight.name];
    // The numbers in a formula, such as the 3 and the 6 of a hard swish, have no axes or are
    // shared.
    const Index size = weight.tensor.size();
    const bool is_number = size == 1 && (weight.shape.empty() || readers.count > 1);
    if (readers.count == 0 || size == 0 || readers.setting || (is_number && !readers.layer))
      continue;
    (readers.statistic ? found.buffers : found.parameters)[file.names[weight.name].text] =
        weight.tensor;
    found.all.push_back(&weight);
    is_own_buffer[weight.name] = readers.statistic && readers.count == 1;
  }
  for (const Node& node : file.nodes) {
    for (std::size_t place = 0; place < node.inputs.size(); ++place) {
      if (node.definition->role(place) == Role::statistic && !is_own_buffer[node.inputs[place]]) {
        found.shares_statistics = &node;
      }
    }
  }
  return found;
}

}  // namespace convkit::detail::graph
