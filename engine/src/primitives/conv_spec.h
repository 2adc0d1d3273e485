// The attributes that a convolution and its gradients share, and their checks.
#pragma once

#include "primitives/image_layout.h"
#include "window/filter.h"

namespace convkit::detail {

struct ConvSpec {
  enum class Kind : std::uint8_t { ordinary, transposed, depthwise };

  Kind kind = Kind::ordinary;
  Layout layout = Layout::channels_last;
  WeightLayout weight_layout = WeightLayout::automatic;
  Index groups = 1;
  Algorithm algorithm = Algorithm::automatic;
  /// A primitive's `resolve` fills in `kernel` and `transposed`.
  WindowSpec window = {};
  /// What messages call the weight, and whether they may suggest the public options.
  const char* weight_name = "weight";
  bool gives_hints = true;
  /// With `automatic`: whether XNNPACK gets each call that it serves.
  bool prefers_xnnpack = false;

  /// The places of the output channels, the input channels and the `axes` spatial axes in a weight.
  [[nodiscard]] Dims weight_axes(std::size_t axes) const;
  /// A weight, or its gradient, with the axes of `Filter::weight`.
  [[nodiscard]] View arranged(const View& weight) const;
  /// Checks all that does not depend on the input, and gives the filter without a bias.
  [[nodiscard]] Filter check_weight(const View& weight) const;
  /// `window` with the kernel of the `filter` that `check_weight` has made of a `weight`.
  [[nodiscard]] WindowSpec window_for(const Shape& weight, const Filter& filter) const;
  /// Checks an input against the `filter` that `check_weight` has made of a `weight`.
  [[nodiscard]] Geometry resolve(const Shape& input, const Shape& weight,
                                 const Filter& filter) const;
};

inline Index outputs_of(const Filter& filter) { return filter.groups() * filter.outputs(); }

/// A bias, or its gradient, as `[outputs]`.
View bias_vector(const View& bias, Index outputs);

}  // namespace convkit::detail
