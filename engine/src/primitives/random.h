// Seeded random tensors.
#pragma once

#include "math/random.h"
#include "primitives/primitive.h"

namespace convkit::detail {

/// Draws a float tensor of `type`. An optional input, an int64 scalar, is added to `seed`, so that
/// one plan gives new numbers on every run.
struct RandomNumbers final : PrimitiveOf<RandomNumbers> {
  static constexpr char kName[] = "RandomNumbers";
  RandomNumbers(const Type& type, const Distribution& how, std::uint64_t seed)
      : type(type), how(how), seed(seed) {}
  CONVKIT_PRIMITIVE_RULES;
  [[nodiscard]] Saved saved(OperandSet) const override { return {.constant = true}; }
  [[nodiscard]] LayoutRule layout(Views) const override { return {LayoutRule::Result::row_major}; }

  Type type;
  Distribution how;
  std::uint64_t seed;
};

/// These two check the type and the parameters.
Distribution normal_distribution(DType dtype, double mean, double deviation);
Distribution uniform_distribution(const Engine& engine, DType dtype, double low, double high);

}  // namespace convkit::detail
