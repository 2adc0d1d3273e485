// One run of a model, which its caller advances layer by layer. Every whole run is one of these:
// into new tensors or the caller's, from plans, band by band, or node by node for a recording.
#pragma once

#include "convkit/context.h"
#include "model/call.h"
#include "model/run_memory.h"
#include "model/steps.h"
#include "primitives/eager.h"

namespace convkit::detail::model {

/// Gives the tensor for each of a network's inputs and then for each of its outputs, or `Tensor{}`.
using Operands = FunctionRef<Tensor(std::size_t)>;

/// It keeps the network and its operands alive, and may be dropped at any point. A layer is a layer
/// of a plan or one band of it, a node between two plans, or the start of a branch or of a loop's
/// iteration.
class Run final : public Steps {
 public:
  struct Options {
    std::optional<Index> max_memory = {};
    /// Where it finds memory that earlier runs have kept, or null for memory of its own. With kept
    /// memory and no `wants_results`, a warm run of one plan allocates nothing and takes no lock.
    RunMemories* memories = nullptr;
    /// Whether `finish` returns the outputs, besides writing those that were given.
    bool wants_results = true;
    /// The default is one that no earlier run had.
    std::optional<Index> seed = {};
    /// Makes no plan, and applies one primitive after the other, for `recorder` if there is one.
    bool is_eager = false;
    Recorder* recorder = nullptr;
    Training* training = nullptr;
  };

  /// It checks the operands, and plans if their size is new.
  Run(std::shared_ptr<Planner> planner, const Context& context, Operands operands,
      const Options& options);
  ~Run() override;

  [[nodiscard]] bool finished() const override { return memory_->frames.empty(); }
  [[nodiscard]] Progress upcoming() const override;
  Progress advance(bool to_end) override;
  /// Advances to the end, and times each layer.
  Profile profile();

 private:
  using Frame = RunMemory::Frame;

  NamedTensors take_outputs() override;
  [[nodiscard]] Inputs inputs() const;
  [[nodiscard]] std::span<Tensor> outs() const;
  void claim_out(std::size_t index, const Type& type) const;
  [[nodiscard]] Tensor seed();

  void run_layer(Engine& engine);
  /// Goes on to the next layer, through all that is no layer itself.
  void settle(Engine& engine);
  void begin_segment(Engine& engine, const Program::Step& segment);
  /// The tensor that the running segment writes its output `index` into.
  Tensor output_for(const Program::Step& segment, std::size_t index);
  void end_step();
  [[nodiscard]] std::size_t segment_layers() const;
  /// The layers that are done and those that are known to follow.
  [[nodiscard]] std::size_t total() const;

  std::shared_ptr<Planner> planner_;
  const Network& network_;
  Context context_;
  Options options_;
  RunMemories::Lease memory_;
  /// Whether the operands go straight to one plan, and `values_` stays empty.
  bool is_direct_;
  /// An eager run must not share what it derives from the weights, which a recording follows.
  std::optional<Constants> own_constants_;
  Eager builder_;
  std::optional<Lowering> values_;

  /// The segment that is running, if one is, and its next layer.
  std::shared_ptr<const SegmentPlan> segment_;
  /// It takes the place of the plan in a segment that goes band by band.
  std::unique_ptr<graph::Pipeline> pipeline_;
  std::size_t layer_ = 0;

  std::size_t done_ = 0;
  Algorithm last_algorithm_ = Algorithm::direct;
  bool last_was_integer_ = false;
};

/// Checks that `outs(index)` can take that output, which is computed as `type`, and that it
/// overlaps no earlier one. It notes the write.
void claim_out(const Network& network, Operands outs, std::size_t index, const Type& type);

/// The name by which progress and profiles know a layer.
std::string_view name_of(const graph::Plan::Layer& layer);

}  // namespace convkit::detail::model
