// A graph with the names that a file needs: what a trace makes, and the exporter writes.
#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

namespace convkit::detail::graph {

struct NamedGraph {
  struct Input {
    std::string name;
    /// A named weight is an input of the graph, so that nothing is folded into it.
    Tensor weight = {};
  };

  Graph graph;
  /// In the order of the graph's own.
  std::vector<Input> inputs = {};
  std::vector<std::string> outputs = {};
};

}  // namespace convkit::detail::graph
