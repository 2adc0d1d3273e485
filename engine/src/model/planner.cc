#include "model/planner.h"

#include <algorithm>

#include "core/copy.h"
#include "core/heartbeat.h"
#include "core/platform.h"
#include "core/tensor_state.h"
#include "graph/passes/passes.h"

namespace convkit::detail::model {
namespace {

/// A larger arena is freed after its run; a smaller one stays, with its pages mapped.
constexpr Index kLargestKeptArena = Index{256} << 20;

/// Winograd may serve a weight with several input channels and several taps.
std::shared_ptr<WeightBudget> budget_for(const Network& network) {
  std::vector<Index> layers;
  for (const Weight& weight : network.weights) {
    if (!weight.tensor || weight.tensor.shape().size() < 3) continue;
    const Shape& shape = weight.tensor.shape();
    if (shape[1] < 2 || weight.tensor.size() <= shape[0] * shape[1]) continue;
    layers.push_back(weight.tensor.size() * (weight.tensor.dtype() == DType::float64 ? 8 : 4));
  }
  return std::make_shared<WeightBudget>(layers);
}

bool is_open(const TensorInfo& info) {
  return !info.has_shape ||
         std::ranges::any_of(info.shape, [](const auto& axis) { return axis.size < 0; });
}

}  // namespace

InputSpec::InputSpec(Engine& engine, const Tensor& input, bool is_known)
    : type{input.dtype(), input.shape()},
      elements(is_known ? copy_of(engine, view_of(input), input.dtype()) : Tensor()) {}

bool InputSpec::fits(Engine& engine, const Tensor& input) const {
  return type.dtype == input.dtype() && type.shape == input.shape() &&
         (!elements || same_elements(engine, elements, input));
}

bool SegmentPlan::fits(Engine& engine, Inputs given) const {
  return std::ranges::equal(inputs, given, [&](const InputSpec& spec, const Tensor& input) {
    return spec.type.dtype == held_type(input.dtype()) && spec.type.shape == input.shape() &&
           (!spec.elements || same_elements(engine, spec.elements, input));
  });
}

Planner::Planner(Engine& engine, std::shared_ptr<Network> network)
    : owner_(std::move(network)),
      network_(*owner_),
      program_(make_program(network_, segment_count_)) {
  cache_.budget = budget_for(network_);
  is_dynamic_ = network_.is_overridden || program_.steps.size() > 1 ||
                std::ranges::any_of(network_.inputs, is_open) ||
                std::ranges::any_of(program_.steps[0].inputs, &Program::Input::is_known);
  reads_seed_ = network_.names[network_.seed].is_needed;
  // The highest bits stay clear, so that counting runs and iterations never overflows.
  if (reads_seed_) seeds_ = static_cast<Index>(platform::entropy() >> 2);
  // Most networks take this size, for their open axes.
  const std::vector<Type> types = try_lowering(engine, 1, 256);
  if (network_.is_overridden) describe_outputs(types, try_lowering(engine, 2, 320));
}

ErrorCode Planner::mismatch() const {
  return is_dynamic_ ? ErrorCode::invalid_argument : ErrorCode::bad_model;
}

std::vector<InputSpec> Planner::specs_for(std::span<const InputSpec> inputs) const {
  std::vector<InputSpec> specs;
  for (const Program::Input& input : program_.steps[0].inputs) {
    Type& type =
        specs.emplace_back(input.place != kNone ? inputs[input.place] : InputSpec({DType::int64}))
            .type;
    type.dtype = held_type(type.dtype);
  }
  return specs;
}

std::vector<Type> Planner::try_lowering(Engine& engine, Index batch, Index size) {
  std::vector<InputSpec> inputs;
  for (const TensorInfo& info : network_.inputs) {
    Type& type = inputs.emplace_back(Type{info.dtype}).type;
    for (const TensorInfo::Axis& axis : info.shape) {
      type.shape.push_back(axis.size >= 0 ? axis.size : type.shape.empty() ? batch : size);
    }
  }
  std::vector<Type> types;
  try {
    graph::Graph graph(engine, network_.bytes + (1 << 16));
    lower(graph, *state(), program_.steps[0], specs_for(inputs));
    for (const Value& output : graph.outputs()) types.push_back({output.dtype(), output.shape()});
  } catch (const graph::OverBudget&) {
    return {};  // The rest waits for the first run.
  } catch (const Error& error) {
    // Other sizes may fit, and the caller may never run a model that is too large.
    if (error.code() == ErrorCode::bad_model || error.code() == ErrorCode::unsupported) throw;
  }
  return types;
}

// An axis is dynamic unless both trials give it the same size.
void Planner::describe_outputs(const std::vector<Type>& first, const std::vector<Type>& second) {
  const std::vector<Id>& names = program_.steps[0].outputs;
  for (std::size_t i = 0; i < network_.outputs.size(); ++i) {
    TensorInfo& info = network_.outputs[i];
    const auto place = static_cast<std::size_t>(
        std::ranges::find(names, network_.graph.outputs[i]) - names.begin());
    const std::vector<Type>& known = first.empty() ? second : first;
    if (place >= known.size()) continue;
    const Type& type = known[place];
    if (!network_.typed_outputs[i]) info.dtype = type.dtype;
    const Shape& other = first.empty() || second.empty() ? type.shape : second[place].shape;
    if (info.has_shape || other.size() != type.shape.size()) continue;
    info.has_shape = true;
    for (std::size_t axis = 0; axis < other.size(); ++axis) {
      const bool is_fixed = !first.empty() && !second.empty() && type.shape[axis] == other[axis];
      info.shape.push_back(is_fixed ? TensorInfo::Axis{other[axis]} : TensorInfo::Axis{-1, "?"});
    }
  }
}

std::shared_ptr<Planner::State> Planner::state() {
  const std::scoped_lock lock(mutex_);
  if (!state_) state_ = std::make_shared<State>(network_, segment_count_);
  return state_;
}

void Planner::weights_changed(bool is_unversioned) {
  const std::scoped_lock lock(mutex_);
  if (state_) earlier_state_ = std::exchange(state_, nullptr);
  if (!is_unversioned) return;
  earlier_state_.reset();
  cache_.clear();
}

std::vector<Id> Planner::lower(graph::Graph& graph, State& state, const Program::Step& segment,
                               std::span<const InputSpec> inputs) const {
  Lowering lowering(graph, network_, state.constants, mismatch());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Value input = graph.add_input(inputs[i].type.shape, inputs[i].type.dtype);
    lowering.set(segment.inputs[i].name,
                 inputs[i].elements && !inputs[i].is_condition ? inputs[i].elements : input);
  }
  for (const Node* node : segment.nodes) lowering.lower(*node);
  std::vector<Id> forwarded;
  for (const Id name : segment.outputs) {
    const Value& output = lowering.get(name).tensor;
    if (!output) {
      fail(ErrorCode::unsupported, "output '{}' is a sequence",
           {printable(network_.names[name].text)});
    }
    const auto same = std::ranges::find_if(segment.inputs, [&](const Program::Input& input) {
      return segment.segment != 0 && is_same(lowering.get(input.name).tensor, output);
    });
    const bool is_input = same != segment.inputs.end();
    forwarded.push_back(is_input ? static_cast<Id>(same - segment.inputs.begin()) : kNone);
    if (!is_input) graph.add_output(output);
  }
  graph.remove_dead_nodes();
  return forwarded;
}

std::shared_ptr<const SegmentPlan> Planner::plan_for(Engine& engine, State& state,
                                                     const Program::Step& segment, Inputs inputs) {
  const std::scoped_lock lock(mutex_);
  auto& plans = state.plans[segment.segment];
  if (use_newest(plans, [&](const auto& plan) { return plan->fits(engine, inputs); }))
    return plans.back();
  const Heartbeat silence;
  budget().is_short = false;
  std::vector<InputSpec> specs;
  specs.reserve(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    InputSpec& spec = specs.emplace_back(Type{held_type(inputs[i].dtype()), inputs[i].shape()});
    if (segment.inputs[i].is_known)
      spec.elements = copy_of(engine, view_of(inputs[i]), spec.type.dtype);
  }
  const auto made = [&] {
    graph::Graph graph(engine);
    std::vector<Id> forwarded = lower(graph, state, segment, specs);
    graph::optimize_for_plan(graph);
    return std::make_shared<SegmentPlan>(
        SegmentPlan{std::move(specs), std::move(forwarded), {graph, cache_}});
  }();
  made->bytes = made->plan.own_bytes();
  plans.push_back(made);
  state.plan_bytes += made->bytes;
  while (are_too_many(plans.size(), state.plan_bytes)) {
    state.plan_bytes -= plans.front()->bytes;
    plans.erase(plans.begin());
  }
  earlier_state_.reset();
  return plans.back();
}

std::shared_ptr<const graph::Plan> Planner::plan(const graph::Graph& graph) {
  const std::scoped_lock lock(mutex_);
  auto plan = std::make_shared<const graph::Plan>(graph, cache_);
  earlier_state_.reset();
  return plan;
}

void Planner::prepare(Engine& engine, graph::Pipeline& pipeline, Index slack) {
  const Heartbeat silence;
  const std::scoped_lock lock(mutex_);
  pipeline.prepare(engine, cache_, slack);
}

Buffer Planner::take_arena() {
  const std::scoped_lock lock(mutex_);
  return std::move(arena_);
}

void Planner::keep_arena(Buffer arena) noexcept {
  const std::scoped_lock lock(mutex_);
  if (arena.size() > arena_.size() && arena.size() <= kLargestKeptArena) arena_ = std::move(arena);
}

}  // namespace convkit::detail::model
