#pragma once

#include "primitives/primitive.h"

namespace convkit::detail {

/// Takes elements along `axis` at the places in the second input, an int64 vector. A negative
/// index counts from the end.
struct Gather final : PrimitiveOf<Gather> {
  static constexpr char kName[] = "Gather";
  explicit Gather(std::size_t axis) : axis(axis) {}
  CONVKIT_PRIMITIVE_RULES;
  [[nodiscard]] Saved saved(OperandSet) const override { return {operand_bit(1)}; }
  [[nodiscard]] bool takes_linear_time() const override { return true; }

  std::size_t axis;
};

}  // namespace convkit::detail
