#pragma once

#include "math/attention.h"
#include "primitives/primitive.h"

namespace convkit::detail {

/// The two products of attention and the softmax between them, as `attend` computes them. Only a
/// plan makes it. The inputs are the queries, the transposed keys, the values and an optional mask.
struct Attention final : PrimitiveOf<Attention> {
  static constexpr char kName[] = "Attention";
  Attention(const AttentionRule& rule, const Shape& scores, const Shape& result)
      : rule(rule), scores(scores), result(result) {}
  CONVKIT_PRIMITIVE_RULES;
  [[nodiscard]] LayoutRule layout(Views) const override { return {LayoutRule::Result::row_major}; }
  [[nodiscard]] double flops(Views inputs, const Shape& shape) const override;

  AttentionRule rule;
  Shape scores;
  Shape result;
};

}  // namespace convkit::detail
