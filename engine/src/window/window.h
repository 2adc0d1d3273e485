// The geometry of a sliding window, always over three spatial axes.
//
// An operator of 1 or 2 axes has leading axes of size 1, and its tensors reach the kernels as
// images: views of shape [N, D, H, W, C].
#pragma once

#include <array>

#include "convkit/options.h"
#include "core/index.h"

namespace convkit::detail {

inline constexpr std::size_t kAxes = 3;
/// The limit on a stride, dilation, padding, window or spatial size. It ensures that the product of
/// any two fits an `Index`.
inline constexpr Index kMaxExtent = (Index{1} << 31) - 1;

/// Tap `t` of output `o` reads input `o * stride + t * dilation - before`. In a transposed window,
/// tap `t` of input `i` adds to output `i * stride + t * dilation - before`.
struct Axis {
  Index in = 1;
  Index out = 1;
  Index kernel = 1;
  Index stride = 1;
  Index dilation = 1;
  Index before = 0;
  Index after = 0;

  /// The number of pixels from the first tap to the last, both included.
  [[nodiscard]] Index span() const { return dilation * (kernel - 1) + 1; }
  bool operator==(const Axis&) const = default;
};

struct Window {
  std::array<Axis, kAxes> axes = {};
  bool transposed = false;

  [[nodiscard]] Index taps() const { return axes[0].kernel * axes[1].kernel * axes[2].kernel; }
  [[nodiscard]] Index in_pixels() const { return axes[0].in * axes[1].in * axes[2].in; }
  [[nodiscard]] Index out_pixels() const { return axes[0].out * axes[1].out * axes[2].out; }
  /// Returns the window of the input gradient, in which input and output change places.
  [[nodiscard]] Window adjoint() const;
  bool operator==(const Window&) const = default;
};

/// A window as options describe it, before the input's size is known.
struct WindowSpec {
  /// One size for each of the operator's own spatial axes.
  Dims kernel = {};
  PerAxis stride = {};
  PaddingSpec padding = {};
  PerAxis dilation = {};
  bool ceil_mode = false;
  bool transposed = false;
  PerAxis output_padding = {};
  Dims output_size = {};

  /// Checks what does not depend on the input.
  void check() const;
  /// Checks everything, and resolves the window for an input of this spatial size.
  [[nodiscard]] Window resolve(const Dims& size) const;
};

}  // namespace convkit::detail
