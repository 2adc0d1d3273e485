// Resizing along any axes of a view, with the options of ONNX's Resize.
#pragma once

#include <array>
#include <cstdint>

#include "convkit/spatial.h"
#include "core/view.h"
#include "math/separable_resampler.h"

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
  /// The last is the rule of ONNX's opset 10: `ceil` on an axis that shrinks, and `floor` on
  /// others.
  enum class Rounding : std::uint8_t {
    round_prefer_floor,
    round_prefer_ceil,
    floor,
    ceil,
    ceil_if_shrinking
  };
  struct Axis {
    /// 0 stands for the exact ratio of the result's size to the input's. With any other scale, the
    /// nearest filter finds its pixels in float32, as ONNX Runtime and PyTorch do.
    double scale = 0;
    /// The region that `tf_crop_and_resize` reads.
    double start = 0;
    double end = 1;
  };

  /// Along `axis`, the views are only a band of an input and a result of these whole lengths.
  struct Band {
    std::size_t axis = Dims::kCapacity;
    Index inputs = 0;
    Index outputs = 0;
    Index first_input = 0;
    Index first_output = 0;
  };

  Filter filter = Filter::nearest;
  Transform transform = Transform::half_pixel;
  Rounding rounding = Rounding::round_prefer_floor;
  double cubic_a = -0.75;
  bool exclude_outside = false;
  /// PyTorch's antialiasing also sets `exclude_outside`, and a `cubic_a` of -0.5.
  bool antialias = false;
  double extrapolation = 0;
  /// In the order of the views' axes.
  std::array<Axis, Dims::kCapacity> axes = {};
  Band band = {};
};

/// What the options of PyTorch's `interpolate` mean. It refuses those that do not go together.
Resampling resampling_for(ResizeMode mode, bool align_corners, bool antialias);

/// Emits the inputs along `axis` that output `index` sums, in ascending order, and their weights.
void emit_resampling_taps(const Resampling& how, const Shape& input, const Shape& output,
                          std::size_t axis, Index index, EmitTap emit);

/// Resizes `x` to the shape of `y`, which has its type and rank. `x` is empty only if `y` is.
/// Integer results round to nearest and saturate. A resize that keeps the shape is a copy whatever
/// its scales, unless it crops. It is fastest where both views are row-major, in either layout.
void resample(Engine& engine, const Resampling& how, const View& y, const View& x);

/// Applies the adjoint, for float types.
void resample_adjoint(Engine& engine, const Resampling& how, const View& dx, const View& dy);

}  // namespace convkit::detail
