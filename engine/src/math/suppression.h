// Non-maximum suppression of boxes, for each image and class on its own.
#pragma once

#include <optional>

#include "core/view.h"

namespace convkit::detail {

class Engine;

struct SuppressionSpec {
  /// The most boxes to keep for one class of one image.
  Index max_per_class = 0;
  /// A box is dropped if its intersection over union with a kept one is above this.
  float iou_threshold = 0;
  /// Only boxes that score above this are considered.
  std::optional<float> score_threshold = {};
  /// Boxes are a centre and a size, instead of two opposite corners.
  bool centered = false;
};

/// For `boxes`, `[N, B, 4]`, and `scores`, `[N, classes, B]`, returns int64 rows of image, class
/// and box. Within a class the best box comes first, and of equal scores the earlier. It computes
/// in float32, and never keeps a box whose score is NaN.
Tensor suppress_boxes(Engine& engine, const View& boxes, const View& scores,
                      const SuppressionSpec& spec);

}  // namespace convkit::detail
