// Resizing along any axes of a view, with the options of ONNX's Resize.
#pragma once

#include <array>
#include <cstdint>

#include "core/view.h"

namespace convkit::detail {

class Engine;

struct Resampling {
  enum class Filter : std::uint8_t { nearest, linear, cubic };
  enum class Transform : std::uint8_t {
    half_pixel,
    half_pixel_symmetric,
    pytorch_half_pixel,
    align_corners,
    asymmetric,
    tf_half_pixel_for_nn,
    tf_crop_and_resize,
  };
  enum class Rounding : std::uint8_t { round_prefer_floor, round_prefer_ceil, floor, ceil };
  struct Axis {
    /// 0 stands for the ratio of the result's size to the input's.
    double scale = 0;
    /// The region that `tf_crop_and_resize` reads.
    double start = 0;
    double end = 1;
  };

  Filter filter = Filter::nearest;
  Transform transform = Transform::half_pixel;
  Rounding rounding = Rounding::round_prefer_floor;
  double cubic_a = -0.75;
  bool exclude_outside = false;
  bool antialias = false;
  double extrapolation = 0;
  /// In the order of the views' axes.
  std::array<Axis, Dims::kCapacity> axes = {};
};

/// Resizes `x` to the shape of `y`, which has its type and rank. `x` is empty only if `y` is. It is
/// fastest where both are row-major, in either layout.
void resample(Engine& engine, const Resampling& how, const View& y, const View& x);

/// The adjoint, for float types.
void resample_adjoint(Engine& engine, const Resampling& how, const View& dx, const View& dy);

}  // namespace convkit::detail
