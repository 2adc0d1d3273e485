// The primitives whose result is a view of their input.
#pragma once

#include <vector>

#include "primitives/primitive.h"

namespace convkit::detail {

/// Axis `i` of the result is `axes[i]` of the input. Negative axes count from the end.
struct Permute final : PrimitiveOf<Permute> {
  static constexpr char kName[] = "Permute";
  explicit Permute(const Dims& axes) : axes(axes) {}
  CONVKIT_PRIMITIVE_RULES;
  [[nodiscard]] QuantizedRule quantized() const override { return QuantizedRule::rearranges; }
  bool reach(ReachFinder& rows) const override;
  [[nodiscard]] Saved saved(OperandSet) const override { return {}; }
  std::optional<View> view(const View& x, const Shape& shape, Index& offset) const override;
  /// The axes, each from 0 up.
  [[nodiscard]] Dims order() const;

  Dims axes;
};

/// A slice of an axis of any size. A negative bound counts from the end, and a bound that lies
/// outside the axis is clamped. The step must not be 0.
struct SliceBounds {
  Index start;
  Index stop;
  Index step = 1;
};

/// `count` elements of `axis` from `start` on, `step` apart. The step may be negative.
struct Slice final : PrimitiveOf<Slice> {
  static constexpr char kName[] = "Slice";
  Slice(std::size_t axis, Index start, Index count, Index step)
      : axis(axis), start(count == 0 ? 0 : start), count(count), step(count <= 1 ? 1 : step) {}
  /// For an axis of `size`.
  Slice(std::size_t axis, const SliceBounds& bounds, Index size);
  CONVKIT_PRIMITIVE_RULES;
  [[nodiscard]] QuantizedRule quantized() const override { return QuantizedRule::selects; }
  void eval_band(Engine& engine, const Band& band, Views inputs, Views outputs) override;
  bool reach(ReachFinder& rows) const override;
  [[nodiscard]] Saved saved(OperandSet) const override { return {}; }
  std::optional<View> view(const View& x, const Shape& shape, Index& offset) const override;

  std::size_t axis;
  Index start;
  Index count;
  Index step;
  /// What the caller said, which also holds at other sizes.
  std::optional<SliceBounds> bounds;
};

/// The adjoint of slices of one tensor of `shape`: zeros, with each input added in its slice's
/// place.
struct SliceGradient final : PrimitiveOf<SliceGradient> {
  static constexpr char kName[] = "SliceGradient";
  SliceGradient(std::vector<Slice> slices, const Shape& shape)
      : slices(std::move(slices)), shape(shape) {}
  CONVKIT_PRIMITIVE_RULES;

  std::vector<Slice> slices;
  Shape shape;
};

/// Repeats the input to `shape`, as NumPy broadcasts.
struct Broadcast final : PrimitiveOf<Broadcast> {
  static constexpr char kName[] = "Broadcast";
  explicit Broadcast(const Shape& shape) : shape(shape) {}
  CONVKIT_PRIMITIVE_RULES;
  [[nodiscard]] QuantizedRule quantized() const override { return QuantizedRule::selects; }
  bool reach(ReachFinder& rows) const override;
  [[nodiscard]] Saved saved(OperandSet) const override { return {}; }
  std::optional<View> view(const View& x, const Shape& target, Index& offset) const override;

  Shape shape;
};

/// The same elements in row-major order, in `shape`, of which one size may be -1. It copies where
/// the input's strides allow no view.
struct Reshape final : PrimitiveOf<Reshape> {
  static constexpr char kName[] = "Reshape";
  explicit Reshape(const Shape& shape) : shape(shape) {}
  CONVKIT_PRIMITIVE_RULES;
  [[nodiscard]] QuantizedRule quantized() const override { return QuantizedRule::rearranges; }
  bool reach(ReachFinder& rows) const override;
  [[nodiscard]] Saved saved(OperandSet) const override { return {}; }
  std::optional<View> view(const View& x, const Shape& target, Index& offset) const override;
  [[nodiscard]] bool takes_linear_time() const override { return true; }

  Shape shape;
};

/// The input as a constant: no gradient passes through it.
struct Detach final : PrimitiveOf<Detach> {
  static constexpr char kName[] = "Detach";
  CONVKIT_PRIMITIVE_RULES;
  [[nodiscard]] Saved saved(OperandSet) const override { return {.constant = true}; }
  std::optional<View> view(const View& x, const Shape& shape, Index& offset) const override;
};

}  // namespace convkit::detail
