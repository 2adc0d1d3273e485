#include "autodiff/graph_gradient.h"

#include <map>

#include "autodiff/tape.h"

namespace convkit::detail {

std::vector<graph::Id> append_gradients(graph::Graph& graph, const std::vector<bool>& seeded,
                                        const std::vector<graph::Id>& wanted) {
  std::vector<Value> parameters;
  parameters.reserve(wanted.size());
  for (const graph::Id input : wanted) parameters.push_back(graph.inputs()[input]);
  Tape tape(parameters);
  for (const auto& node : graph.nodes()) {
    const char* name = node->origin != nullptr ? node->origin->op.c_str() : "an output";
    tape.record(name, *node->primitive, node->inputs, node->outputs, node->origin);
  }
  for (std::size_t i = 0; i < seeded.size(); ++i) {
    if (!seeded[i]) continue;
    const Value output = graph.outputs()[i];
    tape.add_gradient(graph, output, graph.add_input(output.shape(), output.dtype()));
  }
  tape.go_back(graph);

  // Values are numbered in the order of their making.
  std::multimap<graph::Id, graph::Id> by_time;
  for (const graph::Id input : wanted) {
    const Value& gradient = tape.gradient_of(graph.inputs()[input]);
    if (gradient) by_time.emplace(graph::id_of(gradient), input);
  }
  std::vector<graph::Id> reached;
  for (const auto& [time, input] : by_time) {
    graph.add_output(tape.gradient_of(graph.inputs()[input]));
    reached.push_back(input);
  }
  return reached;
}

}  // namespace convkit::detail
