// What a model that was loaded with `trainable` has beyond its network.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "graph/network.h"
#include "train/weights.h"

namespace convkit::detail::graph {

/// Its weights change between runs, so nothing is folded or packed: it runs the program as it is
/// lowered, with the operators that a tape records.
class Trainable {
 public:
  /// `network` outlives it.
  explicit Trainable(const Network& network);

  [[nodiscard]] const ModelWeights& weights() const { return weights_; }
  NamedTensors run(const Machine& machine, const NamedTensors& named, const RunOptions& options);

 private:
  std::shared_ptr<const Program> program_for(const Machine& machine,
                                             std::span<const Tensor> inputs);

  const Network& network_;
  ModelWeights weights_;
  std::atomic<std::uint64_t> training_runs_ = 0;

  std::mutex mutex_;  // Guards the rest.
  std::vector<Tensor> fixed_;
  /// The last run's program, and the inputs that it was lowered for.
  std::shared_ptr<const Program> program_;
  std::vector<Given> given_;
};

}  // namespace convkit::detail::graph
