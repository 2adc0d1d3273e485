// Reads a picture plane by plane, a strip of rows at a time: a turned crop of any picture, or a
// frame whose colours have half its resolution.
#pragma once

#include "core/small_vector.h"
#include "math/pixel_resampler.h"

namespace convkit::detail {

struct PicturePlanes {
  /// Each is uint8, `[1, H, W, 1]`.
  SmallVector<View, 4> planes;
  /// Whether they are luma and two planes of chroma. `to_rgb` times those and 1 gives the colours.
  bool is_yuv = false;
  float to_rgb[3][4] = {};
  /// What lies around each plane, for a crop.
  std::array<float, 4> fills = {};
};

/// The point `(u, v)` of the resized crop is `(x + u * across[0] + v * down[0], y + …)` in the
/// picture. In both, the first pixel covers 0 to 1.
struct TurnedGrid {
  double x = 0;
  double y = 0;
  std::array<double, 2> across = {};
  std::array<double, 2> down = {};
  bool is_nearest = false;
  /// Each pixel is the mean of so many samples along each axis.
  Index samples_across = 1;
  Index samples_down = 1;
};

/// Makes `y` as a `PixelResampler` would from the planes' channels, or from their red, green and
/// blue. With a `grid`, that takes the place of `rule`.
void resample_planes(Engine& engine, const ResamplingRule& rule, const TurnedGrid* grid,
                     const PixelMapping& mapping, const View& y, const PicturePlanes& picture);

}  // namespace convkit::detail
