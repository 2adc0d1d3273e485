// A model's pipeline on an input whose end is not known yet.
//
// Exporters compute sizes from `Shape`, so nothing in a network says how it behaves at another
// length. A stream therefore lowers the network at a long probe length, and checks that it computes
// its rows alike at any other. The end is worked out by lowering it at the true length.
#pragma once

#include "convkit/stream.h"
#include "model/bands.h"

namespace convkit::detail::model {

class Stream {
 public:
  /// Fails if the network cannot stream, as far as that shows before the first piece.
  Stream(Engine& engine, std::shared_ptr<Planner> planner, const StreamOptions& options);

  [[nodiscard]] const Network& network() const { return planner_->network(); }
  [[nodiscard]] bool has_begun() const { return phase_ != Phase::fresh; }
  /// Has the first piece plan again, if the planner's weights have changed.
  void check_weights() { is_stale_ = is_stale_ || state_ != planner_->state(); }

  /// `operands` has the network's inputs and then a tensor or none for each output. Each output
  /// replaces its entry if `wants_results`. Returns the length of the first.
  Index push(Engine& engine, std::span<Tensor> operands, bool wants_results);
  /// Gives each of the network's outputs.
  std::vector<Tensor> flush(Engine& engine);
  void reset() { phase_ = Phase::fresh; }
  Index delay(Engine& engine);
  /// Fails as `run` does if `named` does not suit the model, at any length.
  void check_names(NamedTensors named) const;
  /// The axis along which an input arrives, or `kNoAxis`.
  [[nodiscard]] std::size_t axis_of(std::size_t input) const {
    return is_cut_[input] ? axis_ : kNoAxis;
  }
  /// The type of operand `index` of `push`, with `length` elements along the axis.
  [[nodiscard]] Type piece_type(std::size_t index, Index length) const;

 private:
  enum class Phase : std::uint8_t { fresh, running, flushed, failed };

  void choose_inputs(Index axis);
  /// The length of the pieces in `inputs`, or -1 if they are not like those that were planned for.
  [[nodiscard]] Index piece_length(Engine& engine, Inputs inputs) const;
  void begin(Engine& engine, Inputs inputs);
  void plan(Engine& engine, Inputs inputs);
  /// With `takes_conditions`, the inputs that are not cut may change, unless a shape depends on
  /// them.
  void make_pipeline(Engine& engine, Inputs inputs, bool takes_conditions);
  void probe(Engine& engine);
  /// Pushes silence in pieces of many lengths, so that all is packed and allocated.
  void rehearse(Engine& engine);
  void set_conditions(Engine& engine, Inputs inputs);
  /// Pushes pieces that have been checked.
  void advance(Engine& engine, std::span<Tensor> operands, Index count, bool wants_results);
  [[nodiscard]] std::unique_ptr<graph::Pipeline> lower(Engine& engine, Index length,
                                                       graph::SizeTests* tests = nullptr) const;
  [[noreturn]] void refuse(const graph::Unsupported& refusal) const;
  /// Each stage's length for that of the input. Throws `Unsupported` if the rows would differ.
  [[nodiscard]] std::vector<Index> lengths_at(Engine& engine, Index length) const;
  /// Moves lengths from one length of the input to another, a whole number of periods away.
  [[nodiscard]] std::vector<Index> moved(std::vector<Index> lengths, Index rows) const;
  /// Sets the targets for when `rows` have arrived and more may follow.
  void aim(Engine& engine, Index rows);
  void run(Engine& engine, std::span<Tensor> outputs, Inputs inputs, bool wants_results);
  void check_running() const;

  std::shared_ptr<Planner> planner_;
  std::shared_ptr<Planner::State> state_;
  std::size_t axis_ = 0;
  std::optional<Index> length_;
  /// Without `length_`, the most rows for which the pipeline holds.
  Index longest_ = kEndless;
  std::optional<Index> max_memory_;
  std::optional<Index> max_block_;
  /// For each of the network's inputs, whether it arrives in pieces.
  std::vector<bool> is_cut_;
  /// For each of the network's outputs, its place among the segment's.
  std::vector<std::size_t> outputs_;

  /// What the pipeline was made for: the network's inputs, and the segment's with their places
  /// there.
  std::vector<InputSpec> planned_;
  std::vector<InputSpec> specs_;
  std::vector<std::size_t> places_;
  std::unique_ptr<graph::Pipeline> pipeline_;
  Index bytes_ = 0;
  /// For each row of a period from the probe's length on, the stages' lengths at the next length
  /// that the network accepts. They are filled as they are needed, and only if a stage may overrun.
  std::vector<std::vector<Index>> limits_;
  std::optional<Index> delay_;

  Phase phase_ = Phase::fresh;
  Index arrived_ = 0;
  /// It stays set if an update fails, as for an index that is out of range.
  bool is_stale_ = true;
  bool are_conditions_stale_ = false;
};

}  // namespace convkit::detail::model
