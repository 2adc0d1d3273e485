#include "graph/conditions.h"

#include "core/tensor_state.h"
#include "primitives/eager.h"
#include "primitives/prepared.h"

namespace convkit::detail::graph {

Conditions::Conditions(const Graph& graph, Inputs inputs) : tensors_(graph.value_count()) {
  for (std::size_t i = 0; i < inputs.size(); ++i) tensors_[id_of(graph.inputs()[i])] = inputs[i];
  PreparedCache cache;
  for (const auto& node : graph.nodes()) {
    Step step = {node->primitive, node->inputs, node->inputs.size()};
    for (Tensor& operand : step.operands) {
      if (find(operand)) operand = find(operand);
    }
    if (are_constants(node->inputs) || !are_constants(step.operands)) continue;
    Tensor& first = tensors_[id_of(node->outputs[0])];
    if (step.operands[0])
      first = view_through(*step.primitive, step.operands[0], node->outputs[0].shape());
    if (first) continue;
    for (const Value& output : node->outputs) {
      step.operands.push_back(tensors_[id_of(output)] =
                                  allocate_working(output.shape(), output.dtype()));
    }
    for (const Tensor& operand : step.operands)
      step.views.push_back(operand ? &view_of(operand) : nullptr);
    cache.enter(graph.engine(), node->origin);
    if (auto prepared = step.primitive->prepare(cache, node->inputs))
      step.primitive = std::move(prepared);
    steps_.push_back(std::move(step));
  }
  update(graph.engine());
}

Tensor Conditions::find(const Value& value) const {
  return id_of(value) != kNone ? tensors_[id_of(value)] : Tensor();
}

void Conditions::update(Engine& engine) const {
  for (const Step& step : steps_) {
    step.primitive->eval(engine, {step.views.data(), step.inputs},
                         {step.views.data() + step.inputs, step.views.size() - step.inputs});
  }
}

}  // namespace convkit::detail::graph
