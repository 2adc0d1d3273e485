// One run of a model, which its caller advances layer by layer.
#pragma once

#include "convkit/context.h"
#include "onnx/network.h"
#include "onnx/operators/call.h"
#include "onnx/steps.h"
#include "primitives/eager.h"

namespace convkit::detail::onnx {

/// It keeps the network and its inputs alive, and may be dropped at any point. A layer is a layer
/// of a plan or one band of it, a node between two plans, or the start of a branch or of a loop's
/// iteration.
class Run final : public Steps {
 public:
  /// `inputs` are those that `Network::checked_inputs` gives. It plans if their size is new.
  Run(std::shared_ptr<Network> network, const std::vector<Tensor>& inputs, const Context& context,
      std::optional<Index> max_memory);
  ~Run() override;

  [[nodiscard]] bool finished() const override { return frames_.empty(); }
  [[nodiscard]] Progress upcoming() const override;
  Progress advance(bool to_end) override;
  /// Advances to the end, and times each layer.
  Profile profile();

 private:
  /// A program that is running: the main one, or a body within it.
  struct Frame {
    const Program* program;
    std::size_t step = 0;
    /// The node at that step, once it has begun to run bodies.
    std::unique_ptr<Call> call = {};
  };

  NamedTensors take_outputs() override;
  void run_layer(Engine& engine);
  /// Goes on to the next layer, through all that is no layer itself.
  void settle(Engine& engine);
  void begin_segment(Engine& engine, const Program::Step& segment);
  void end_step();
  [[nodiscard]] std::size_t segment_layers() const;
  /// The layers that are done and those that are known to follow.
  [[nodiscard]] std::size_t total() const;

  std::shared_ptr<Network> network_;
  std::shared_ptr<Network::State> state_;
  Context context_;
  std::optional<Index> max_memory_;
  Eager builder_;
  Lowering values_;
  std::vector<Frame> frames_;

  /// The segment that is running, if one is: its plan, its tensors and its next layer.
  std::shared_ptr<const graph::Plan> plan_;
  /// It takes the place of the plan in a segment that goes band by band.
  std::unique_ptr<graph::Pipeline> pipeline_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
  /// For each of the segment's outputs, the input that it is, or `kNone` for one of `outputs_`.
  std::vector<Id> forwarded_;
  graph::Workspace workspace_;
  std::size_t layer_ = 0;

  std::size_t done_ = 0;
  std::string_view last_name_;
};

/// The name by which progress and profiles know a layer.
std::string_view name_of(const graph::Plan::Layer& layer);

/// The type in which a model returns output `index`, which was computed as `computed`.
DType output_type(const File& file, std::size_t index, DType computed);

}  // namespace convkit::detail::onnx
