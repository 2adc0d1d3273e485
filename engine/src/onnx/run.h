// One run of a model, which its caller advances layer by layer.
#pragma once

#include "convkit/context.h"
#include "onnx/network.h"
#include "onnx/operators/call.h"
#include "primitives/eager.h"

namespace convkit::detail::onnx {

/// It keeps the network and its inputs alive, and may be dropped at any point. A layer is a layer
/// of a plan, a node between two plans, or the start of a branch or of a loop's iteration.
class Run {
 public:
  /// `inputs` are those that `Network::checked_inputs` gives. It plans if their size is new.
  Run(std::shared_ptr<Network> network, const std::vector<Tensor>& inputs, const Context& context);
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run();

  [[nodiscard]] bool finished() const { return frames_.empty(); }
  /// Runs the next layer, or with `to_end`, all that are left.
  Progress advance(bool to_end = false);
  /// Advances to the end as `Model::run` does. Call it once.
  NamedTensors finish(const RunOptions& options = {});
  /// The same, and it times each layer.
  Profile profile();

 private:
  /// A program that is running: the main one, or a body within it.
  struct Frame {
    const Program* program;
    std::size_t step = 0;
    /// The node at that step, once it has begun to run bodies.
    std::unique_ptr<Call> call = {};
  };

  void run_layer(Engine& engine);
  /// Goes on to the next layer, through all that is no layer itself.
  void settle(Engine& engine);
  void begin_segment(Engine& engine, const Program::Step& segment);
  void end_step();
  /// The layers that are done and those that are known to follow.
  [[nodiscard]] std::size_t total() const;

  std::shared_ptr<Network> network_;
  std::shared_ptr<Network::State> state_;
  Context context_;
  Eager builder_;
  Lowering values_;
  std::vector<Frame> frames_;

  /// The segment that is running, if one is: its plan, its tensors and its next layer.
  std::shared_ptr<const graph::Plan> plan_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
  graph::Workspace workspace_;
  std::size_t layer_ = 0;

  std::size_t done_ = 0;
  std::string_view last_name_;
};

/// The name by which progress and profiles know a layer.
std::string_view name_of(const graph::Plan::Layer& layer);

/// Fails with `aborted` if the run has been cancelled.
void check_cancel(const RunOptions& options, std::size_t done, std::size_t total);

/// The type in which a model returns output `index`, which was computed as `computed`.
DType output_type(const File& file, std::size_t index, DType computed);

}  // namespace convkit::detail::onnx
