// A dense layer whose weight is stored as the kernel reads it, so that no packed copy is needed.
#pragma once

#include "primitives/builder.h"

namespace convkit::detail {

/// The product of float32 rows with a matrix that `as_panels` has cut, `[inputs, panels, width]`.
struct PanelProduct final : PrimitiveOf<PanelProduct> {
  static constexpr char kName[] = "PanelProduct";
  CONVKIT_PRIMITIVE_RULES;
  bool reach(ReachFinder& rows) const override;
  [[nodiscard]] LayoutRule layout(Views) const override { return {LayoutRule::Result::row_major}; }
  [[nodiscard]] double flops(Views inputs, const Shape& result) const override;
};

/// A float32 matrix with its `outputs` axis split into panels, each of which is one block of
/// memory. Its elements keep their row-major order. It is absent unless whole panels fit.
Tensor as_panels(Engine& engine, const Tensor& matrix, std::size_t outputs);

/// `[inputs, panels, width]` as `[inputs, outputs]`.
Value joined_panels(Builder& b, const Value& panels);

}  // namespace convkit::detail
