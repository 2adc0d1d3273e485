// RoiAlign: each box of an image is divided into bins, and each bin pools bilinear samples.
//
// `x` is `[N, C, H, W]` with `H` and `W` above 0, and `y` is `[R, C, rows, columns]`. `boxes` is
// `[R, 4]`, each `x1, y1, x2, y2`, and the integers `images`, `[R]`, say where each box lies.
#pragma once

#include "core/view.h"

namespace convkit::detail {

class Engine;

/// The largest `sampling_ratio`.
inline constexpr Index kMaxSamplingRatio = 256;

struct RoiSampling {
  /// Pixels of `x` for each unit of the boxes.
  double scale = 1;
  /// Samples along each side of a bin. 0 takes one for each pixel, rounded up.
  Index sampling_ratio = 0;
  /// Shifts boxes by half a pixel. Without it, a box is at least one pixel wide and high.
  bool aligned = true;
  /// A bin takes the largest weighted pixel of its samples, as ONNX has it, instead of their mean.
  bool max = false;
};

/// An image number out of range is `invalid_argument`. So is a box, where `sampling_ratio` is 0,
/// with a side that is not finite or is over 1024 pixels and 16 times the image's.
void align_rois(Engine& engine, const RoiSampling& sampling, const View& y, const View& x,
                const View& boxes, const View& images);
/// For the mean alone.
void align_rois_gradient(Engine& engine, const RoiSampling& sampling, const View& dx,
                         const View& dy, const View& boxes, const View& images);

}  // namespace convkit::detail
