// Element-wise functions with broadcasting, alone or as a chain that passes over memory once.
#pragma once

#include "primitives/post_ops.h"

namespace convkit::detail {

/// Starts from the first input, or from the number `first` where that is left out, applies
/// `steps`, whose inputs follow, and casts the result to `dtype`.
struct Elementwise final : PrimitiveOf<Elementwise> {
  static constexpr char kName[] = "Elementwise";
  /// Appends the primitive's inputs to `inputs`.
  Elementwise(const Operand& start, std::span<const MapStep> chain, DType dtype, Values& inputs);
  CONVKIT_PRIMITIVE_RULES;
  bool reach(ReachFinder& rows) const override;
  [[nodiscard]] Saved saved(OperandSet wanted) const override;
  [[nodiscard]] OperandSet in_place() const override { return kAllOperands; }
  [[nodiscard]] bool takes_linear_time() const override { return true; }

  double first;
  PostOps steps;
  DType dtype;
  /// With false, `vjp` refuses even a function that has a gradient.
  bool has_gradient = true;
};

/// The type of `op(a, b, c)`, as `Builder::map` describes it.
DType result_type(ElementOp op, const Operand& a, const Operand& b, const Operand& c);

}  // namespace convkit::detail
