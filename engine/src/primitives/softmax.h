#pragma once

#include "primitives/primitive.h"

namespace convkit::detail {

/// `exp(x)` divided by its sum along `axis`, or with `log`, the logarithm of that.
struct Softmax final : PrimitiveOf<Softmax> {
  static constexpr char kName[] = "Softmax";
  Softmax(Index axis, bool log) : axis(axis), log(log) {}
  CONVKIT_PRIMITIVE_RULES;
  bool reach(ReachFinder& rows) const override;
  [[nodiscard]] Saved saved(OperandSet) const override { return {.outputs = 1}; }

  Index axis;
  bool log;
};

}  // namespace convkit::detail
