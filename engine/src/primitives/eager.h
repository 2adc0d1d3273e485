// The builder that computes at once, on tensors.
#pragma once

#include "primitives/builder.h"

namespace convkit::detail {

/// Watches an eager builder. `valueAndGrad` and `trace` each have one.
class Recorder {
 public:
  /// The public call that records, for messages.
  [[nodiscard]] virtual const char* name() const = 0;
  /// Whether `x` depends on one of the tensors that it follows.
  [[nodiscard]] virtual bool tracks(const Value& x) const = 0;
  /// Notes an application of which at least one input is tracked.
  virtual void record(const Primitive& primitive, Inputs inputs, Inputs outputs) = 0;
  /// Called before a tracked value's elements decide a shape or a branch.
  virtual void note_read(const Value& /*x*/) const {}

  [[nodiscard]] bool tracks_any(Inputs values) const;
  /// Whether these inputs are followed by their shapes alone, so that nothing is computed on them.
  [[nodiscard]] virtual bool follows_shapes_alone(Inputs /*inputs*/) const { return false; }

  /// Whether what it records must hold at other sizes too.
  bool has_dynamic_sizes = false;
  /// Whether it records a `DequantizeWeight`, although none of its inputs is tracked.
  bool keeps_quantized_weights = false;

 protected:
  ~Recorder() = default;
};

/// Its results are new row-major tensors, or views of an input.
class Eager final : public Builder {
 public:
  explicit Eager(Engine& engine, Recorder* recorder = nullptr)
      : Builder(engine), recorder_(recorder) {
    keeps_views = recorder != nullptr && recorder->has_dynamic_sizes;
  }

  enum class Overlap : std::uint8_t { refused, allowed };

  Values make(const Primitive& primitive, Inputs inputs, const Types& types) override;
  /// Applies a primitive of one output. If `out` is present, it is checked, written and returned.
  /// `overlap` says whether it may share memory with an input.
  Value apply_into(const Primitive& primitive, Inputs inputs, const Tensor& out,
                   Overlap overlap = Overlap::refused);

  [[nodiscard]] bool is_constant(const Value& x) const override;
  [[nodiscard]] const View& elements(const Value& x) const override;
  void donate(const Value& x) override;
  [[nodiscard]] bool follows_shapes_alone(Inputs inputs) const {
    return recorder_ != nullptr && recorder_->follows_shapes_alone(inputs);
  }

  /// Makes `is_constant` hold for all that the recorder does not track, as it must while a model is
  /// lowered. Other eager calls gain nothing from knowing constants.
  bool knows_constants = false;

 private:
  Recorder* recorder_;
  const TensorState* donated_ = nullptr;
};

/// A tensor of any size that takes no memory, since all its elements are one zero.
Tensor stand_in(const Type& type);

/// The result of `primitive` as a view of `x`, or `Tensor{}` if it cannot be one.
Tensor view_through(const Primitive& primitive, const Tensor& x, const Shape& shape);

/// Checks that `out` can take a result of `type` and that it overlaps none of `inputs`, and notes
/// the write.
void claim_out(const Tensor& out, const Type& type, Inputs inputs);

/// Whether `tensor` is row-major memory that nothing else can reach.
bool is_private(const Tensor& tensor);

}  // namespace convkit::detail
