// The parts of the losses that other primitives cannot express exactly. Their float inputs are
// float32 or float64.
#pragma once

#include "primitives/primitive.h"

namespace convkit::detail {

/// Picks `-logs[…, label]` for each int64 label, and 0 for the label `ignored`. Its second output
/// is the number of the other labels, as a scalar. A product with one-hot rows would turn a logit
/// of -infinity into NaN.
struct PickLosses final : PrimitiveOf<PickLosses> {
  static constexpr char kName[] = "PickLosses";
  explicit PickLosses(Index ignored) : ignored(ignored) {}
  CONVKIT_PRIMITIVE_RULES;
  [[nodiscard]] Saved saved(OperandSet) const override { return {operand_bit(1)}; }
  [[nodiscard]] LayoutRule layout(Views) const override { return {LayoutRule::Result::row_major}; }

  Index ignored;
};

/// The cross-entropy of `sigmoid(x)` and the second input, for each element.
struct LogisticLoss final : PrimitiveOf<LogisticLoss> {
  static constexpr char kName[] = "LogisticLoss";
  CONVKIT_PRIMITIVE_RULES;
  [[nodiscard]] Saved saved(OperandSet) const override { return {0b11}; }
};

}  // namespace convkit::detail
