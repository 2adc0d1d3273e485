// Resizing, and moving elements between channels and space.
#pragma once

#include "convkit/spatial.h"
#include "math/resample.h"
#include "primitives/builder.h"

namespace convkit::detail {

/// Resamples any axes to `shape`.
struct Resize final : PrimitiveOf<Resize> {
  static constexpr char kName[] = "Resize";
  Resize(const Resampling& how, const Shape& shape, unsigned axes = 0)
      : how(how), shape(shape), axes(axes) {}
  CONVKIT_PRIMITIVE_RULES;
  [[nodiscard]] QuantizedRule quantized() const override;
  void eval_band(Engine& engine, const Band& band, Views inputs, Views outputs) override;
  bool reach(ReachFinder& rows) const override;
  [[nodiscard]] Saved saved(OperandSet) const override { return {}; }

  Resampling how;
  Shape shape;
  /// A bit for each axis whose size the caller has given, or 0 where that is not known.
  unsigned axes;
};

/// Moves channels into blocks of space. `block` has a size for each spatial axis, and those axes
/// start at `first_axis`. The result may be a view of `x`.
Value depth_to_space(Builder& b, const Value& x, std::size_t channel_axis, std::size_t first_axis,
                     const Dims& block, DepthToSpaceMode mode);

}  // namespace convkit::detail
