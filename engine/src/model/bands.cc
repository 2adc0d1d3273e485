#include "model/bands.h"

#include <algorithm>

#include "core/heartbeat.h"
#include "core/tensor_state.h"
#include "graph/layout.h"
#include "graph/passes/passes.h"

namespace convkit::detail::model {
namespace {

using graph::Pipeline;

bool can_allocate(Planner& planner, FunctionRef<void()> allocate) {
  try {
    planner.budget().make_room_for(allocate);
    return true;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory) throw;
    return false;
  }
}

/// Inputs of the same rank are cut with the largest one, but for those that are short, as a weight
/// is. The others stay whole, as constants.
std::vector<InputSpec> specs_for(const Program::Step& segment, Inputs inputs, const Shape& largest,
                                 std::size_t axis) {
  constexpr Index kShort = 16;
  std::vector<InputSpec> specs;
  for (const Tensor& input : inputs) {
    const Shape& shape = input.shape();
    const bool is_cut = !segment.inputs[specs.size()].is_known && shape.size() == largest.size() &&
                        (shape[axis] == largest[axis] || shape[axis] > kShort);
    specs.emplace_back(Type{input.dtype(), shape}).elements = is_cut ? Tensor() : input;
  }
  return specs;
}

}  // namespace

std::unique_ptr<Pipeline> lower_pipeline(Engine& engine, const Planner& planner,
                                         Planner::State& state, const Program::Step& segment,
                                         std::span<const InputSpec> inputs, std::size_t axis,
                                         graph::SizeTests* tests) {
  const Heartbeat silence;
  graph::Graph graph(engine);
  graph.keeps_crops = true;
  graph.size_tests = tests;
  planner.lower(graph, state, segment, inputs);
  graph.size_tests = nullptr;
  graph::apply_rules(graph, graph::kRules);
  std::vector<Tensor> conditions;
  for (const InputSpec& input : inputs)
    conditions.push_back(input.is_condition ? input.elements : Tensor());
  return std::make_unique<Pipeline>(graph, axis, conditions);
}

std::string describe(const graph::Unsupported& refusal) {
  if (refusal.origin == nullptr) return format("an output {}", {refusal.reason});
  return format("node '{}' ({}) {}",
                {printable(refusal.origin->name), refusal.origin->op, refusal.reason});
}

void check_max_memory(std::optional<Index> max_memory) {
  if (max_memory.value_or(0) < 0) fail("maxMemory must be 0 or more, got {}", {*max_memory});
}

Tensor allocate_output(Planner& planner, const graph::Plan& plan, std::size_t index) {
  Tensor output;
  const Type& own = plan.output_types()[index];
  if (can_allocate(planner, [&] { output = allocate(own.shape, own.dtype); })) return output;
  Index bytes = 0;
  for (const Type& type : plan.output_types()) {
    bytes = checked_add(bytes, element_count(type.shape) * element_size(type.dtype));
  }
  fail(
      ErrorCode::out_of_memory,
      "the outputs for this input take {} bytes, which is more than can be allocated; stream gives "
      "them piece by piece, and runPatches with argmax keeps only labels",
      {bytes});
}

std::unique_ptr<Pipeline> reserve_or_cut(Engine& engine, Planner& planner, Planner::State& state,
                                         const Program::Step& segment, const graph::Plan& plan,
                                         Inputs inputs, Inputs outputs, Buffer& arena,
                                         std::optional<Index> max_memory) {
  const Index whole = plan.arena_bytes();
  const auto reserves = [&] { return can_allocate(planner, [&] { arena.reserve(whole); }); };
  const bool is_large = whole > max_memory.value_or(kLargestWholeRun);
  if (!is_large && reserves()) return nullptr;

  // Where the heap has refused a modest run, the bands must be well below that.
  const std::optional<Index> aim = is_large ? max_memory : whole / 4;
  Shape largest;
  for (const Tensor& input : inputs) {
    if (input.size() >= element_count(largest)) largest = input.shape();
  }
  std::unique_ptr<Pipeline> best;
  Index least = whole;
  std::string why = "bands would need no less";
  Index longest = 1;
  for (std::size_t axis = 0; axis < largest.size() && least > aim.value_or(whole / 2); ++axis) {
    if (largest[axis] < 2) continue;
    try {
      auto pipeline = lower_pipeline(engine, planner, state, segment,
                                     specs_for(segment, inputs, largest, axis), axis);
      const Index bytes = pipeline->fit(aim);
      if (bytes >= least) continue;
      least = bytes;
      best = std::move(pipeline);
    } catch (const graph::Unsupported& refusal) {
      if (largest[axis] < longest) continue;
      longest = largest[axis];
      why = format("it cannot go in bands along axis {}, since {}", {axis, describe(refusal)});
    }
  }
  if (best && least <= max_memory.value_or(whole)) {
    arena = Buffer();
    if (can_allocate(planner, [&] { best->allocate(); })) {
      planner.prepare(engine, *best);
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        if (best->inputs[i] != kNone) best->stages[best->inputs[i]].outside = view_of(inputs[i]);
      }
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        best->stages[best->outputs[i]].outside = view_of(outputs[i]);
      }
      best->aim(best->length);
      best->start();
      return best;
    }
  }
  if (best) why = format("even band by band it needs {}", {least});
  best.reset();
  if (is_large && !max_memory && reserves()) return nullptr;
  fail(ErrorCode::out_of_memory,
       "this input needs {} bytes of working memory, which is more than {}, and {}; runPatches "
       "runs a network on patches of any size",
       {whole, max_memory && is_large ? "maxMemory" : "can be allocated", why});
}

Index memory_for(Engine& engine, Planner& planner, const std::map<std::string, Shape>& shapes) {
  const Network& network = planner.network();
  NamedTensors named;
  for (const auto& [name, shape] : shapes) {
    const auto info = std::ranges::find(network.inputs, name, &TensorInfo::name);
    named[name] = make_placeholder(shape, info != network.inputs.end() ? info->dtype : DType{}, 0);
  }
  std::vector<InputSpec> specs;
  for (const Tensor& input : network.checked_inputs(named))
    specs.emplace_back(engine, input, false);
  graph::Graph graph(engine);
  planner.lower(graph, *planner.state(), planner.program().steps[0], planner.specs_for(specs));
  graph::optimize_for_plan(graph);
  std::vector<Index> offsets;
  return assign_arena(graph, lay_out(graph), offsets);
}

}  // namespace convkit::detail::model
