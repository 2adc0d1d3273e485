// im2col and its adjoint, for 1, 2 and 3 spatial axes, in the forms of the public functions.
#pragma once

#include "primitives/image_layout.h"

namespace convkit::detail {

struct Unfold final : PrimitiveOf<Unfold> {
  static constexpr char kName[] = "Unfold";
  Unfold(Layout image_layout, const WindowSpec& window)
      : image_layout(image_layout), window(window) {}
  CONVKIT_RESOLVING_RULES(Unfold);
  [[nodiscard]] Saved saved(OperandSet) const override { return {}; }

  Layout image_layout;
  WindowSpec window;
  /// `resolve` sets it.
  Geometry geometry;
};

/// Sums columns into images of the spatial `size`.
struct Fold final : PrimitiveOf<Fold> {
  static constexpr char kName[] = "Fold";
  Fold(Layout image_layout, const WindowSpec& window, const Dims& size)
      : image_layout(image_layout), size(size), window(window) {}
  CONVKIT_RESOLVING_RULES(Fold);
  [[nodiscard]] Saved saved(OperandSet) const override { return {}; }
  [[nodiscard]] LayoutRule layout(Views) const override { return {LayoutRule::Result::row_major}; }

  Layout image_layout;
  Dims size;
  /// `resolve` sets the window's `kernel`, and the geometry of the matching `Unfold`.
  WindowSpec window;
  Geometry geometry;
};

}  // namespace convkit::detail
