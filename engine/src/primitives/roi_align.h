// RoiAlign on a channels-first image.
#pragma once

#include "math/roi_align.h"
#include "primitives/primitive.h"

namespace convkit::detail {

/// Its inputs are the image, the boxes and each box's image number, as math/roi_align.h describes
/// them. Only the image has a gradient, as in torchvision.
struct RoiAlign final : PrimitiveOf<RoiAlign> {
  static constexpr char kName[] = "RoiAlign";
  RoiAlign(const RoiSampling& sampling, const Dims& size) : sampling(sampling), size(size) {}
  CONVKIT_PRIMITIVE_RULES;
  [[nodiscard]] Saved saved(OperandSet) const override { return {operand_bit(1) | operand_bit(2)}; }
  [[nodiscard]] LayoutRule layout(Views) const override {
    return {LayoutRule::Result::channels_last, 1};
  }

  RoiSampling sampling;
  /// The rows and columns of bins.
  Dims size;
};

}  // namespace convkit::detail
