// TensorFlow's exports transpose around each convolution, and would keep it from its activation.
#include "graph/passes/passes.h"
#include "primitives/elementwise.h"
#include "primitives/views.h"

namespace convkit::detail::graph {

Value sink_transposes(Graph& g, const Node& node) {
  if (node.primitive->as<Permute>() != nullptr && g.made_by<Permute>(node.inputs[0]) != nullptr) {
    return g.apply(*node.primitive, node.inputs);
  }
  if (node.primitive->as<Elementwise>() == nullptr) return {};
  const Shape& shape = node.outputs[0].shape();
  for (const Value& input : node.inputs) {
    const auto* transpose = g.made_by<Permute>(input);
    if (transpose == nullptr || input.shape() != shape) continue;
    const Dims order = transpose->order();
    std::vector<Value> before = node.inputs;
    for (Value& x : before) {
      if (!x) continue;
      const Shape full = joined(repeated(shape.size() - x.shape().size(), 1), x.shape());
      x = g.permute(g.reshape(x, full), inverse_axes(order));
    }
    return g.permute(g.apply(*node.primitive, before), order);
  }
  return {};
}

}  // namespace convkit::detail::graph
