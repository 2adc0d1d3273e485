#include "train/trainable.h"

#include <algorithm>

#include "autodiff/graph_gradient.h"
#include "core/copy.h"
#include "core/tensor_state.h"
#include "graph/passes/passes.h"

namespace convkit::detail {
namespace {

bool same_key(Engine& engine, const TrainingKey& a, const TrainingKey& b) {
  const auto same_input = [&](const model::InputSpec& first, const model::InputSpec& second) {
    return first.type.dtype == second.type.dtype && first.type.shape == second.type.shape &&
           same_elements(engine, first.elements, second.elements);
  };
  return a.training == b.training && a.wanted == b.wanted && a.seeded == b.seeded &&
         std::ranges::equal(a.inputs, b.inputs, same_input);
}

}  // namespace

Trainable::Trainable(std::shared_ptr<model::Planner> planner)
    : planner_(std::move(planner)),
      weights_(find_weights(planner_->network())),
      versions_(weights_.all.size()),
      snapshots_(weights_.all.size()) {
  for (const TensorInfo& output : planner_->network().outputs) {
    last_seeded_.push_back(is_float(output.dtype));
  }
}

void Trainable::refresh(Engine& engine) {
  const std::scoped_lock lock(mutex_);
  const auto is_unversioned = [&](std::size_t i) {
    const Tensor& tensor = weights_.all[i]->tensor;
    return state_of(tensor).storage->exposed && version_of(tensor) == versions_[i] &&
           !same_elements(engine, tensor, snapshots_[i]);
  };
  bool changed = false;
  bool unversioned = false;
  for (std::size_t i = 0; i < versions_.size(); ++i) {
    changed = changed || version_of(weights_.all[i]->tensor) != versions_[i];
    unversioned = unversioned || is_unversioned(i);
  }
  if (!changed && !unversioned) return;
  planner_->weights_changed(unversioned);
  if (unversioned) plans_.clear();
  for (std::size_t i = 0; i < versions_.size(); ++i) {
    const Tensor& tensor = weights_.all[i]->tensor;
    if (state_of(tensor).storage->exposed) {
      snapshots_[i] = copy_of(engine, view_of(tensor), tensor.dtype());
    }
    versions_[i] = version_of(tensor);
  }
}

std::uint64_t Trainable::version() const {
  std::uint64_t sum = 0;
  for (const auto& weight : weights_.all) sum += version_of(weight->tensor);
  return sum;
}

void Trainable::check_training() const {
  if (weights_.shares_statistics == nullptr) return;
  fail(ErrorCode::unsupported,
       "the running statistics of node '{}' are shared or computed, so training cannot update "
       "them; run without training, which keeps them fixed",
       {model::printable(weights_.shares_statistics->origin.name)});
}

std::vector<bool> Trainable::last_seeded() {
  const std::scoped_lock lock(mutex_);
  return last_seeded_;
}

void Trainable::set_last_seeded(const std::vector<bool>& seeded) {
  const std::scoped_lock lock(mutex_);
  last_seeded_ = seeded;
}

bool Trainable::is_frozen(const TrainingKey& key, std::size_t weight) const {
  return !key.wanted[key.inputs.size() + weight] && !(key.training && weights_.is_buffer[weight]);
}

void Trainable::make_plan(Engine& engine, TrainingPlan& result) const {
  const TrainingKey& key = result.key;
  const model::Network& network = planner_->network();
  graph::Graph graph(engine);
  model::Constants constants(network);
  model::Lowering lowering(graph, network, constants, ErrorCode::invalid_argument);
  model::Training training;
  if (key.training) lowering.training = &training;
  std::vector<Value> inputs;
  for (const model::InputSpec& spec : key.inputs) {
    const Value input = graph.add_input(spec.type.shape, spec.type.dtype);
    inputs.push_back(spec.elements ? spec.elements : input);
  }
  for (std::size_t i = 0; i < weights_.all.size(); ++i) {
    const model::Weight& weight = *weights_.all[i];
    const Value input = graph.add_input(weight.tensor.shape(), weight.tensor.dtype());
    if (is_frozen(key, i)) continue;
    constants.set(weight.name, {});
    lowering.set(weight.name, input);
  }
  lowering.bind(inputs, graph.add_input({}, DType::int64));
  lowering.lower(network.graph);

  for (std::size_t i = 0; i < network.outputs.size(); ++i) {
    const Value output = lowering.get(network.graph.outputs[i]).tensor;
    graph.add_output(graph.cast(output, network.output_type(i, output.dtype())));
  }
  const model::Constants buffers(network);
  for (const auto& [name, value] : training.updates) {
    result.updated.push_back(buffers.get(name));
    graph.add_output(value);
  }
  result.forward_outputs = graph.outputs().size();

  // Post-ops are fused last, when the uses of each value include those of the backward pass.
  graph::apply_rules(graph, std::span(graph::kRules).first(graph::kRules.size() - 1));
  std::vector<graph::Id> wanted;
  for (graph::Id i = 0; i < key.wanted.size(); ++i) {
    if (key.wanted[i]) wanted.push_back(i);
  }
  result.gradients = append_gradients(graph, key.seeded, wanted);
  graph::apply_rules(graph, std::span(graph::kRules).last(1));
  result.plan = planner_->plan(graph);
  result.read_by_backward = result.plan->read_from(result.plan->layers_for(result.forward_outputs));
}

std::shared_ptr<const TrainingPlan> Trainable::plan_for(Engine& engine, const TrainingKey& key) {
  std::vector<std::uint32_t> versions;
  for (std::size_t i = 0; i < weights_.all.size(); ++i) {
    if (is_frozen(key, i)) versions.push_back(version_of(weights_.all[i]->tensor));
  }
  const std::scoped_lock lock(mutex_);
  plans_.reserve(model::kFewestPlans + 1);
  const auto found = std::ranges::find_if(
      plans_, [&](const auto& earlier) { return same_key(engine, earlier->key, key); });
  std::shared_ptr<const TrainingPlan> plan = found != plans_.end() ? *found : nullptr;
  if (!plan || plan->versions != versions) {
    const auto made = std::make_shared<TrainingPlan>(TrainingPlan{key, std::move(versions)});
    make_plan(engine, *made);
    plan = made;
  }
  if (found != plans_.end() || plans_.size() == model::kFewestPlans) {
    plans_.erase(found != plans_.end() ? found : plans_.begin());
  }
  return plans_.emplace_back(std::move(plan));
}

}  // namespace convkit::detail
