// Grey-scale dilation.
#pragma once

#include "primitives/image_layout.h"

namespace convkit::detail {

/// `max(x + kernel)` over each window. The kernel has the axes of an image without a batch.
struct Dilate final : PrimitiveOf<Dilate> {
  static constexpr char kName[] = "Dilate";
  Dilate(Layout image_layout, const WindowSpec& window)
      : image_layout(image_layout), window(window) {}
  CONVKIT_RESOLVING_RULES(Dilate);
  [[nodiscard]] Saved saved(OperandSet) const override { return {.inputs = 0b11}; }

  Layout image_layout;
  /// `resolve` sets the window's `kernel`, and the other two.
  WindowSpec window;
  ImageLayout kernel_layout;
  Geometry geometry;
};

/// The gradient of input number `of` of `dilate`. Its inputs are those two and the result's
/// gradient.
struct DilateGradient final : PrimitiveOf<DilateGradient> {
  static constexpr char kName[] = "DilateGradient";
  DilateGradient(const Dilate& dilate, std::size_t of) : dilate(dilate), of(of) {}
  CONVKIT_RESOLVING_RULES(DilateGradient);
  [[nodiscard]] Saved saved(OperandSet) const override { return {}; }

  Dilate dilate;
  std::size_t of;
};

}  // namespace convkit::detail
