// A network, and the plans for the input sizes that it has seen.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>

#include "conv/weight_budget.h"
#include "graph/pipeline.h"
#include "graph/plan.h"
#include "model/lowering.h"
#include "model/program.h"

namespace convkit::detail::model {

/// What a plan assumes about one of its inputs. With `elements`, it takes those for a constant.
struct InputSpec {
  Type type;
  Tensor elements = {};
  /// Whether the elements may change while a pipeline runs.
  bool is_condition = false;

  InputSpec(Engine& engine, const Tensor& input, bool is_known);
  explicit InputSpec(const Type& type) : type(type) {}
  [[nodiscard]] bool fits(Engine& engine, const Tensor& input) const;
};

/// How many plans a segment keeps, whatever they take. They share their weights and their arena.
inline constexpr std::size_t kFewestPlans = 8;

/// Sentences and lines of text come in hundreds of lengths, and planning one adds half to its run.
constexpr bool are_too_many(std::size_t plans, Index bytes) {
  return plans > kFewestPlans && (plans > 512 || bytes > Index{48} << 20);
}

/// A segment, planned for some inputs.
struct SegmentPlan {
  std::vector<InputSpec> inputs;
  /// What `Planner::lower` returned.
  std::vector<Id> forwarded;
  graph::Plan plan;
  /// What it counts against the memory for plans.
  Index bytes = 0;

  /// Whether it serves these inputs, once their 16-bit floats are widened.
  [[nodiscard]] bool fits(Engine& engine, Inputs given) const;
};

/// Moves the last item that `matches` to the end of a list in LRU order. Returns whether there is
/// one.
template <class Item, class Match>
bool use_newest(std::vector<Item>& list, const Match& matches) {
  for (auto item = list.end(); item != list.begin();) {
    if (!matches(*--item)) continue;
    std::rotate(item, item + 1, list.end());
    return true;
  }
  return false;
}

class Planner {
 public:
  /// What follows from the present values of the weights.
  struct State {
    State(const Network& network, Id segments) : constants(network), plans(segments) {}

    Constants constants;
    /// For each segment, its plans in LRU order, newest last.
    std::vector<std::vector<std::shared_ptr<const SegmentPlan>>> plans;
    Index plan_bytes = 0;
  };

  /// A trial lowering refuses now what would fail on every run.
  Planner(Engine& engine, std::shared_ptr<Network> network);

  [[nodiscard]] const Network& network() const { return network_; }
  [[nodiscard]] const Program& program() const { return program_; }
  /// The code of an error that a node raises for its inputs.
  [[nodiscard]] ErrorCode mismatch() const;
  /// Whether any node draws random numbers.
  [[nodiscard]] bool reads_seed() const { return reads_seed_; }
  [[nodiscard]] WeightBudget& budget() const { return *cache_.budget; }
  /// A seed that no earlier run had, in this process or another.
  Index next_seed() { return seeds_++; }

  /// What the first segment is lowered with, for the network's inputs of these types. Its seed
  /// stays open.
  [[nodiscard]] std::vector<InputSpec> specs_for(std::span<const InputSpec> inputs) const;

  [[nodiscard]] std::shared_ptr<State> state();
  /// Starts a new state, because weights have been overwritten. Packed weights are kept for those
  /// whose versions are as before, unless `is_unversioned`.
  void weights_changed(bool is_unversioned);

  /// Lowers a segment into `graph`, before any rule. For each of the segment's outputs, it returns
  /// the input that it is, or `kNone`. The graph lacks such outputs, so that a loop does not copy
  /// what it carries unchanged. The first segment has none.
  std::vector<Id> lower(graph::Graph& graph, State& state, const Program::Step& segment,
                        std::span<const InputSpec> inputs) const;
  std::shared_ptr<const SegmentPlan> plan_for(Engine& engine, State& state,
                                              const Program::Step& segment, Inputs inputs);
  /// Plans another graph of this network, with the same packed weights.
  std::shared_ptr<const graph::Plan> plan(const graph::Graph& graph);
  /// Gives a pipeline those packed weights, as `Pipeline::prepare` does.
  void prepare(Engine& engine, graph::Pipeline& pipeline, Index slack = 0);

  /// One arena is kept between runs. A run that finds it taken gets an empty one.
  Buffer take_arena();
  void keep_arena(Buffer arena) noexcept;

 private:
  /// The types of the first segment's outputs, with `batch` and `size` for the dynamic axes, or
  /// none where the trial cannot tell.
  std::vector<Type> try_lowering(Engine& engine, Index batch, Index size);
  void describe_outputs(const std::vector<Type>& first, const std::vector<Type>& second);

  std::shared_ptr<Network> owner_;
  Network& network_;
  Id segment_count_ = 0;
  Program program_;
  /// Whether the network leaves any size open, so that a mismatch may be the caller's.
  bool is_dynamic_ = false;
  bool reads_seed_ = false;
  std::atomic<Index> seeds_ = 0;

  std::mutex mutex_;  // Guards the rest, and the plans of a state.
  std::shared_ptr<State> state_;
  /// Keeps its packed weights alive until the present state has a plan.
  std::shared_ptr<State> earlier_state_;
  PreparedCache cache_;
  Buffer arena_;
};

}  // namespace convkit::detail::model
