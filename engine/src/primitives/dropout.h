#pragma once

#include "primitives/primitive.h"

namespace convkit::detail {

/// Sets elements to 0 with the chance `p`, and divides the others by `1 - p`. Its second output
/// says which it has kept. An optional second input, an int64 scalar, is added to `seed`, so that
/// one plan serves every step of training.
struct Dropout final : PrimitiveOf<Dropout> {
  static constexpr char kName[] = "Dropout";
  Dropout(double p, std::uint64_t seed) : p(p), seed(seed) {}
  CONVKIT_PRIMITIVE_RULES;
  [[nodiscard]] Saved saved(OperandSet) const override { return {.outputs = operand_bit(1)}; }
  [[nodiscard]] OperandSet in_place() const override { return 1; }

  double p;
  std::uint64_t seed;
};

}  // namespace convkit::detail
