#include "onnx/network.h"

#include <algorithm>

#include "core/copy.h"
#include "core/heartbeat.h"
#include "core/platform.h"
#include "core/tensor_state.h"
#include "graph/passes/passes.h"

namespace convkit::detail::onnx {
namespace {

/// A larger arena is freed after its run; a smaller one stays, with its pages mapped.
constexpr Index kLargestKeptArena = Index{256} << 20;

/// Winograd may serve a weight with several input channels and several taps.
std::shared_ptr<WeightBudget> budget_for(const File& file) {
  std::vector<Index> layers;
  for (const Weight& weight : file.weights) {
    const Shape& shape = weight.shape;
    if (!weight.tensor || shape.size() < 3) continue;
    if (shape[1] < 2 || weight.tensor.size() <= shape[0] * shape[1]) continue;
    layers.push_back(weight.tensor.size() * (weight.stored == DType::float64 ? 8 : 4));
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

Network::Network(Engine& engine, File file)
    : file_(std::move(file)), program_(make_program(file_, segment_count_)) {
  cache_.budget = budget_for(file_);
  is_dynamic_ = file_.is_overridden || program_.steps.size() > 1 ||
                std::ranges::any_of(file_.inputs, is_open) ||
                std::ranges::any_of(program_.steps[0].inputs, &Program::Input::is_known);
  reads_seed_ = file_.names[file_.seed].is_needed;
  // The highest bits stay clear, so that counting runs and iterations never overflows.
  if (reads_seed_) seeds_ = static_cast<Index>(platform::entropy() >> 2);
  // Most networks take this size, for the axes that the file leaves open.
  const std::vector<Type> types = try_lowering(engine, 1, 256);
  if (file_.is_overridden) describe_outputs(types, try_lowering(engine, 2, 320));
}

ErrorCode Network::misfit() const {
  return is_dynamic_ ? ErrorCode::invalid_argument : ErrorCode::bad_model;
}

std::vector<Type> Network::try_lowering(Engine& engine, Index batch, Index size) {
  const Program::Step& segment = program_.steps[0];
  std::vector<InputSpec> inputs;
  for (const Program::Input& input : segment.inputs) {
    Type& type = inputs.emplace_back(Type{DType::int64}).type;
    if (input.name == file_.seed) continue;
    const auto place =
        std::ranges::find(file_.graph.inputs, input.name) - file_.graph.inputs.begin();
    const TensorInfo& info = file_.inputs[static_cast<std::size_t>(place)];
    type.dtype = held_type(info.dtype);
    for (const TensorInfo::Axis& axis : info.shape) {
      type.shape.push_back(axis.size >= 0 ? axis.size : type.shape.empty() ? batch : size);
    }
  }
  std::vector<Type> types;
  try {
    graph::Graph graph(engine, file_.bytes + (1 << 16));
    lower(graph, *state(), segment, inputs);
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
void Network::describe_outputs(const std::vector<Type>& first, const std::vector<Type>& second) {
  const std::vector<Id>& names = program_.steps[0].outputs;
  for (std::size_t i = 0; i < file_.outputs.size(); ++i) {
    TensorInfo& info = file_.outputs[i];
    const auto place =
        static_cast<std::size_t>(std::ranges::find(names, file_.graph.outputs[i]) - names.begin());
    const std::vector<Type>& known = first.empty() ? second : first;
    if (place >= known.size()) continue;
    const Type& type = known[place];
    if (!file_.typed_outputs[i]) info.dtype = type.dtype;
    const Shape& other = first.empty() || second.empty() ? type.shape : second[place].shape;
    if (info.has_shape || other.size() != type.shape.size()) continue;
    info.has_shape = true;
    for (std::size_t axis = 0; axis < other.size(); ++axis) {
      const bool is_fixed = !first.empty() && !second.empty() && type.shape[axis] == other[axis];
      info.shape.push_back(is_fixed ? TensorInfo::Axis{other[axis]} : TensorInfo::Axis{-1, "?"});
    }
  }
}

std::shared_ptr<Network::State> Network::state() {
  const std::scoped_lock lock(mutex_);
  if (!state_) state_ = std::make_shared<State>(file_, segment_count_);
  return state_;
}

void Network::weights_changed(bool is_unversioned) {
  const std::scoped_lock lock(mutex_);
  if (state_) earlier_state_ = std::exchange(state_, nullptr);
  if (!is_unversioned) return;
  earlier_state_.reset();
  cache_.clear();
}

std::vector<Id> Network::lower(graph::Graph& graph, State& state, const Program::Step& segment,
                               std::span<const InputSpec> inputs) const {
  Lowering lowering(graph, file_, state.constants, misfit());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Value input = graph.add_input(inputs[i].type.shape, inputs[i].type.dtype);
    lowering.set(segment.inputs[i].name, inputs[i].elements ? inputs[i].elements : input);
  }
  for (const Node* node : segment.nodes) lowering.lower(*node);
  std::vector<Id> forwarded;
  for (const Id name : segment.outputs) {
    const Value& output = lowering.get(name).tensor;
    if (!output) {
      fail(ErrorCode::unsupported, "output '{}' is a sequence",
           {printable(file_.names[name].text)});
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

std::shared_ptr<const graph::Plan> Network::plan_for(Engine& engine, State& state,
                                                     const Program::Step& segment, Inputs inputs,
                                                     std::vector<Id>* forwarded) {
  const std::scoped_lock lock(mutex_);
  std::vector<State::Entry>& entries = state.plans[segment.segment];
  const auto newest = [&] {
    if (forwarded != nullptr) *forwarded = entries.back().forwarded;
    return entries.back().plan;
  };
  const auto fits = [&](const InputSpec& spec, const Tensor& input) {
    return spec.fits(engine, input);
  };
  for (std::size_t i = entries.size(); i-- > 0;) {
    if (!std::ranges::equal(entries[i].inputs, inputs, fits)) continue;
    for (; i + 1 < entries.size(); ++i) std::swap(entries[i], entries[i + 1]);
    return newest();
  }
  const Heartbeat silence;
  budget().is_short = false;
  std::vector<InputSpec> specs;
  specs.reserve(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    specs.emplace_back(engine, inputs[i], segment.inputs[i].is_known);
  }
  graph::Graph graph(engine);
  std::vector<Id> sources = lower(graph, state, segment, specs);
  graph::optimize_for_plan(graph);
  entries.push_back(
      {std::move(specs), std::make_shared<const graph::Plan>(graph, cache_), std::move(sources)});
  if (entries.size() > kMostPlans) entries.erase(entries.begin());
  earlier_state_.reset();
  return newest();
}

std::shared_ptr<const graph::Plan> Network::plan(const graph::Graph& graph) {
  const std::scoped_lock lock(mutex_);
  auto plan = std::make_shared<const graph::Plan>(graph, cache_);
  earlier_state_.reset();
  return plan;
}

void Network::prepare(Engine& engine, graph::Pipeline& pipeline, Index slack) {
  const Heartbeat silence;
  const std::scoped_lock lock(mutex_);
  pipeline.prepare(engine, cache_, slack);
}

Buffer Network::take_arena() {
  const std::scoped_lock lock(mutex_);
  return std::move(arena_);
}

void Network::keep_arena(Buffer arena) noexcept {
  const std::scoped_lock lock(mutex_);
  if (arena.size() > arena_.size() && arena.size() <= kLargestKeptArena) arena_ = std::move(arena);
}

}  // namespace convkit::detail::onnx
