// Operators for warping and detection. Images need their batch axis.
#pragma once

#include <cstdint>
#include <optional>

#include "convkit/context.h"
#include "convkit/options.h"
#include "convkit/tensor.h"

namespace convkit {

/// `linear` is bilinear on two axes and trilinear on three, and `cubic` is bicubic on two.
enum class GridSampleMode { nearest, linear, cubic };

/// What lies outside the image: zeros, its outermost pixels, or its mirror image.
enum class GridPaddingMode { zeros, border, reflection };

struct GridSampleOptions {
  Layout layout = Layout::channels_last;
  GridSampleMode mode = GridSampleMode::linear;
  GridPaddingMode padding_mode = GridPaddingMode::zeros;
  /// -1 and 1 are the centres of the corner pixels, not the image's edges.
  bool align_corners = false;
};

struct AffineGridOptions {
  /// Required. The result's spatial size.
  Dims size = {};
  bool align_corners = false;
};

struct RoiAlignOptions {
  Layout layout = Layout::channels_last;
  /// Required. The rows and columns of bins, or one number for both.
  PerAxis size = {};
  /// The image's pixels for each unit of the boxes.
  double spatial_scale = 1;
  /// The samples along each side of a bin. 0 takes one for each pixel, rounded up.
  std::int64_t sampling_ratio = 0;
  /// Moves the boxes back by half a pixel, so that whole numbers are the edges of pixels.
  bool aligned = false;
};

struct NonMaxSuppressionOptions {
  /// A box is dropped if its intersection over union with a better one that was kept is above this.
  double iou_threshold = 0.5;
  /// Only boxes that score above this are considered. By default all are.
  std::optional<double> score_threshold = {};
  /// The most boxes to keep, for each class of each image. By default there is no limit.
  std::optional<std::int64_t> max_boxes = {};
  /// Each box is a centre and a size, instead of two opposite corners.
  bool centered = false;
};

/// PyTorch's `grid_sample`, on 1, 2 or 3 spatial axes. `grid` is `[N, size…, axes]`, with the
/// coordinate along the width first; -1 to 1 covers the image.
CONVKIT_API Tensor grid_sample(const Tensor& x, const Tensor& grid,
                               const GridSampleOptions& options = {},
                               Context& context = default_context());
/// The grid for `grid_sample` of the matrices `theta`, `[N, axes, axes + 1]`.
CONVKIT_API Tensor affine_grid(const Tensor& theta, const AffineGridOptions& options,
                               Context& context = default_context());
/// torchvision's `roi_align`. Each row of `boxes` is an image's number and `x1, y1, x2, y2`.
CONVKIT_API Tensor roi_align(const Tensor& x, const Tensor& boxes, const RoiAlignOptions& options,
                             Context& context = default_context());
/// For `boxes` of `[B, 4]` and `scores` of `[B]`, the int64 indices of the boxes kept, the best
/// first. For `[N, B, 4]` and `[N, classes, B]`, rows of image, class and box, as in ONNX.
CONVKIT_API Tensor non_max_suppression(const Tensor& boxes, const Tensor& scores,
                                       const NonMaxSuppressionOptions& options = {},
                                       Context& context = default_context());

}  // namespace convkit
