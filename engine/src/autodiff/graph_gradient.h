// The gradient of a graph, as further nodes of that graph.
#pragma once

#include "graph/graph.h"

namespace convkit::detail {

/// Appends the nodes that carry gradients back from outputs to inputs.
///
/// `seeded` has a flag for each of the graph's first outputs; for each that is set, it adds an
/// input that takes the output's gradient. It then adds an output for each of the inputs numbered
/// in `wanted` that a gradient reaches, and returns those numbers in the order of the new outputs.
/// That is the order in which the gradients become known, so a plan frees each value early.
std::vector<graph::Id> append_gradients(graph::Graph& graph, const std::vector<bool>& seeded,
                                        const std::vector<graph::Id>& wanted);

}  // namespace convkit::detail
