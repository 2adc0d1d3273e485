// Upsampling by repetition.
#pragma once

#include "primitives/builder.h"
#include "primitives/image_layout.h"

namespace convkit::detail {

struct Upsample final : PrimitiveOf<Upsample> {
  static constexpr char kName[] = "Upsample";
  Upsample(Layout image_layout, const Dims& scale) : image_layout(image_layout), scale(scale) {}
  CONVKIT_RESOLVING_RULES(Upsample);
  [[nodiscard]] Saved saved(OperandSet) const override { return {}; }

  /// The gradient for the `dy` of a call that has been resolved: a pool that sums each block.
  [[nodiscard]] Value gradient(Builder& b, const Value& dy) const;

  Layout image_layout;
  Dims scale;
  /// `resolve` sets it.
  Geometry geometry;
};

}  // namespace convkit::detail
