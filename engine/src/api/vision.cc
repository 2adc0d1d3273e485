#include "convkit/vision.h"

#include "autodiff/recording.h"
#include "core/copy.h"
#include "core/tensor_state.h"
#include "math/suppression.h"
#include "primitives/checks.h"
#include "primitives/grid_sample.h"
#include "primitives/roi_align.h"

namespace convkit {

using namespace detail;

Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options,
                   Context& context) {
  const GridSample primitive(
      normalized_sampling(static_cast<SampleFilter>(options.mode),
                          static_cast<SampleEdge>(options.padding_mode), options.align_corners),
      options.layout);
  return eager("gridSample", context, primitive, {x, grid});
}

Tensor affine_grid(const Tensor& theta, const AffineGridOptions& options, Context& context) {
  return eager("affineGrid", context, [&](Eager& b) {
    return affine_grid_of(b, theta, options.size, options.align_corners);
  });
}

Tensor roi_align(const Tensor& x, const Tensor& boxes, const RoiAlignOptions& options,
                 Context& context) {
  return eager("roiAlign", context, [&](Eager& b) {
    const Shape& shape = float_view(boxes, "boxes").shape;
    if (part(shape, 1) != Shape{5}) fail("boxes must be [R, 5], got {}", {shape});
    Dims size = options.size.values();
    if (size.size() == 1) size.push_back(size[0]);
    const RoiAlign primitive({options.spatial_scale, options.sampling_ratio, options.aligned}, size,
                             options.layout);
    const Tensor images = b.reshape(b.cast(b.slice(boxes, 1, 0, 1), DType::int64), {shape[0]});
    return b.apply(primitive, {x, b.slice(boxes, 1, 1, 4), images});
  });
}

Tensor non_max_suppression(const Tensor& boxes, const Tensor& scores,
                           const NonMaxSuppressionOptions& options, Context& context) {
  return eager("nonMaxSuppression", context, [&](Eager& b) {
    const Shape& shape = float_view(boxes, "boxes").shape;
    const bool single = float_view(scores, "scores").rank() == 1;
    const SuppressionSpec spec = {.max_per_class = options.max_boxes.value_or(INT64_MAX),
                                  .iou_threshold = static_cast<float>(options.iou_threshold),
                                  .score_threshold = options.score_threshold,
                                  .centered = options.centered};
    if (spec.max_per_class < 0) fail("maxBoxes must be 0 or more, got {}", {spec.max_per_class});
    if (!single) return suppress_boxes(b.engine(), b.elements(boxes), b.elements(scores), spec);
    if (shape != Shape{scores.size(), 4}) {
      fail("boxes must be [{}, 4], one for each score, got {}", {scores.size(), shape});
    }
    const Tensor rows = suppress_boxes(b.engine(), b.elements(boxes).permuted({-1, 0, 1}),
                                       b.elements(scores).permuted({-1, -1, 0}), spec);
    return copy_of(b.engine(), view_of(rows).sliced(1, 2, 1).permuted({0}), DType::int64);
  });
}

}  // namespace convkit
