#pragma once

#include "primitives/primitive.h"

namespace convkit::detail {

/// `[…, M, K]` times `[…, K, N]`, where the leading axes broadcast. `Builder::matmul` also takes
/// vectors.
struct MatMul final : PrimitiveOf<MatMul> {
  static constexpr char kName[] = "MatMul";
  CONVKIT_PRIMITIVE_RULES;
  bool reach(ReachFinder& rows) const override;
  [[nodiscard]] Saved saved(OperandSet wanted) const override;
  [[nodiscard]] LayoutRule layout(Views) const override { return {LayoutRule::Result::row_major}; }
  [[nodiscard]] double flops(Views inputs, const Shape& result) const override;
};

}  // namespace convkit::detail
