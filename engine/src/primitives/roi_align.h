#pragma once

#include "convkit/options.h"
#include "math/roi_align.h"
#include "primitives/primitive.h"

namespace convkit::detail {

/// Its inputs are the image, the boxes and each box's image number, as math/roi_align.h describes
/// them for `channels_first`. Only the image has a gradient, as in torchvision.
struct RoiAlign final : PrimitiveOf<RoiAlign> {
  static constexpr char kName[] = "RoiAlign";
  RoiAlign(const RoiSampling& sampling, const Dims& size,
           Layout image_layout = Layout::channels_first)
      : sampling(sampling), size(size), image_layout(image_layout) {}
  CONVKIT_PRIMITIVE_RULES;
  [[nodiscard]] Saved saved(OperandSet) const override { return {operand_bit(1) | operand_bit(2)}; }
  [[nodiscard]] LayoutRule layout(Views) const override {
    return {LayoutRule::Result::channels_last, image_layout == Layout::channels_first ? 1U : 3U};
  }

  RoiSampling sampling;
  /// The rows and columns of bins.
  Dims size;
  Layout image_layout;
};

}  // namespace convkit::detail
