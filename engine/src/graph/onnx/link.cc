// Turns the names in a file into a graph that can run.
#include <algorithm>

#include "core/fail.h"
#include "graph/onnx/file.h"
#include "graph/operators/definition.h"
#include "graph/order.h"

namespace convkit::detail::graph {
namespace {

/// The node that makes each name, or `kNone` for an input or a weight.
std::vector<Id> find_makers(const File& file) {
  constexpr Id kMissing = kNone - 1;
  std::vector<Id> makers(file.names.size(), kMissing);
  const auto define = [&](Id name, Id node) {
    if (name == kNone) return;
    if (makers[name] != kMissing) {
      fail(ErrorCode::bad_model, "tensor '{}' is defined twice",
           {printable(file.names[name].text)});
    }
    makers[name] = node;
  };
  for (const Weight& weight : file.weights) define(weight.name, kNone);
  for (const Id name : file.input_names) define(name, kNone);
  for (Id node = 0; node < file.nodes.size(); ++node) {
    for (const Id name : file.nodes[node].outputs) define(name, node);
  }
  for (Id name = 0; name < makers.size(); ++name) {
    if (makers[name] != kMissing) continue;
    fail(ErrorCode::bad_model, "tensor '{}' is read but never defined",
         {printable(file.names[name].text)});
  }
  return makers;
}

void mark_shape_sources(File& file) {
  for (std::size_t i = file.nodes.size(); i-- > 0;) {
    const Node& node = file.nodes[i];
    const bool shapes = std::ranges::any_of(
        node.outputs, [&](Id name) { return name != kNone && file.names[name].shapes; });
    for (std::size_t place = 0; place < node.inputs.size(); ++place) {
      const Role role = node.definition->role(place);
      if (node.inputs[place] == kNone || role == Role::measured) continue;
      if (shapes || role == Role::known) file.names[node.inputs[place]].shapes = true;
    }
  }
}

}  // namespace

void link(File& file) {
  if (file.outputs.empty()) fail(ErrorCode::bad_model, "the graph has no outputs");
  const std::vector<Id> makers = find_makers(file);
  const auto sorted = [&](const std::vector<Id>& roots) {
    Order order = dependency_order(file.nodes.size(), roots, [&](Id node, std::vector<Id>& list) {
      for (const Id name : file.nodes[node].inputs) {
        if (name != kNone) list.push_back(makers[name]);
      }
    });
    if (order.in_cycle != kNone) {
      fail(ErrorCode::bad_model, "the graph has a cycle through node '{}'",
           {printable(file.nodes[order.in_cycle].name)});
    }
    return std::move(order.items);
  };
  sorted(makers);  // A cycle is damage even where no output needs it.
  std::vector<Id> roots = file.output_names;
  for (Id& root : roots) root = makers[root];
  std::vector<Node> nodes;
  for (const Id node : sorted(roots)) nodes.push_back(std::move(file.nodes[node]));
  file.nodes = std::move(nodes);
  mark_shape_sources(file);
}

}  // namespace convkit::detail::graph
