// What a model that was loaded with `trainable` has beyond its network: weights that may change,
// and plans that hold both a forward and a backward pass.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "model/planner.h"
#include "primitives/eager.h"
#include "train/weights.h"

namespace convkit::detail {

/// What a training plan is made for. Its operands are the model's inputs, its weights in the order
/// of `ModelWeights::all`, and the seed.
struct TrainingKey {
  std::vector<model::InputSpec> inputs;
  /// For each input and weight, whether its gradient is wanted. The other weights are frozen: they
  /// are constants, which are folded and packed as for inference.
  std::vector<bool> wanted;
  /// For each output of the model, whether a gradient will come back through it.
  std::vector<bool> seeded;
  bool training = false;
};

/// Its outputs are the model's, the new running statistics, and then the gradients. Its inputs are
/// the key's operands, and then the gradients of the seeded outputs.
struct TrainingPlan {
  TrainingKey key;
  /// Of the frozen weights, when it was made.
  std::vector<std::uint32_t> versions;
  std::shared_ptr<const graph::Plan> plan = {};
  /// The buffer that each new running statistic is for.
  std::vector<Tensor> updated = {};
  /// The operand that each gradient is for.
  std::vector<graph::Id> gradients = {};
  std::size_t forward_outputs = 0;
  /// For each input and then each output of the plan, whether the backward pass reads it.
  std::vector<bool> read_by_backward = {};
};

class Trainable {
 public:
  explicit Trainable(std::shared_ptr<model::Planner> planner);

  [[nodiscard]] const ModelWeights& weights() const { return weights_; }
  [[nodiscard]] model::Planner& planner() const { return *planner_; }

  /// Tells the network if a weight has changed since the last call. Call it before each run.
  void refresh(Engine& engine);
  /// It grows whenever a call writes to a weight.
  [[nodiscard]] std::uint64_t version() const;
  /// Fails if training could not update the running statistics.
  void check_training() const;
  /// The seed of a training run that names none, and the count behind it.
  [[nodiscard]] std::uint64_t training_runs() const { return training_runs_; }
  void count_training_run() { ++training_runs_; }

  /// The plan for `key`. It is made anew if a frozen weight has changed.
  std::shared_ptr<const TrainingPlan> plan_for(Engine& engine, const TrainingKey& key);
  /// Which outputs had gradients the last time, which is the best guess for the next.
  [[nodiscard]] std::vector<bool> last_seeded();
  void set_last_seeded(const std::vector<bool>& seeded);

 private:
  [[nodiscard]] bool is_frozen(const TrainingKey& key, std::size_t weight) const;
  void make_plan(Engine& engine, TrainingPlan& result) const;

  std::shared_ptr<model::Planner> planner_;
  ModelWeights weights_;
  std::atomic<std::uint64_t> training_runs_ = 0;

  std::mutex mutex_;  // Guards the rest.
  std::vector<std::uint32_t> versions_;
  /// Copies of the weights that the caller holds a pointer to, and so may change unnoticed.
  std::vector<Tensor> snapshots_;
  std::vector<bool> last_seeded_;
  /// In LRU order, newest last.
  std::vector<std::shared_ptr<const TrainingPlan>> plans_;
};

/// Runs the forward pass of a training plan as one primitive, whose gradient is the backward pass.
/// It gives the model's outputs, and appends each running statistic and its new value to `updates`.
Values run_planned(const std::shared_ptr<Trainable>& trainable, Eager& b, const Recorder* recorder,
                   const std::vector<Tensor>& inputs, const Tensor& seed, const RunOptions& options,
                   std::vector<std::pair<Tensor, Value>>& updates);

}  // namespace convkit::detail
