// The primitives that copy elements: casts and concatenation.
#pragma once

#include "primitives/primitive.h"

namespace convkit::detail {

/// A copy in `dtype`, converted as `Tensor::cast` does.
struct Cast final : PrimitiveOf<Cast> {
  static constexpr char kName[] = "Cast";
  explicit Cast(DType dtype, bool wraps = false) : dtype(dtype), wraps(wraps) {}
  CONVKIT_PRIMITIVE_RULES;
  bool reach(ReachFinder& rows) const override;
  [[nodiscard]] Saved saved(OperandSet) const override { return {}; }
  [[nodiscard]] LayoutRule layout(Views) const override {
    return {LayoutRule::Result::as_preferred};
  }
  [[nodiscard]] bool takes_linear_time() const override { return true; }

  DType dtype;
  /// An integer that does not fit keeps its low bits, as in ONNX, and does not saturate.
  bool wraps;
};

/// Joins any number of inputs along `axis`, which may be negative.
struct Concat final : PrimitiveOf<Concat> {
  static constexpr char kName[] = "Concat";
  explicit Concat(Index axis) : axis(axis) {}
  CONVKIT_PRIMITIVE_RULES;
  [[nodiscard]] QuantizedRule quantized() const override { return QuantizedRule::rearranges; }
  void eval_band(Engine& engine, const Band& band, Views inputs, Views outputs) override;
  bool reach(ReachFinder& rows) const override;
  [[nodiscard]] Saved saved(OperandSet) const override { return {}; }
  [[nodiscard]] LayoutRule layout(Views) const override {
    return {LayoutRule::Result::as_preferred};
  }
  [[nodiscard]] bool takes_linear_time() const override { return true; }

  Index axis;
};

}  // namespace convkit::detail
