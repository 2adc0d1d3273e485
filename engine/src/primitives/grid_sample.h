// Sampling an image at the points of a grid, and making such a grid.
#pragma once

#include "math/grid_sample.h"
#include "primitives/builder.h"

namespace convkit::detail {

/// Its inputs are the image and the grid, as math/grid_sample.h describes them for
/// `channels_first`.
struct GridSample final : PrimitiveOf<GridSample> {
  static constexpr char kName[] = "GridSample";
  explicit GridSample(const GridSampling& sampling, Layout image_layout = Layout::channels_first)
      : sampling(sampling), image_layout(image_layout) {}
  CONVKIT_PRIMITIVE_RULES;
  [[nodiscard]] Saved saved(OperandSet wanted) const override;
  [[nodiscard]] LayoutRule layout(Views inputs) const override;

  GridSampling sampling;
  Layout image_layout;
};

/// A batch of images in `layout`, seen with its channels first.
View as_channels_first(const View& images, Layout layout);
/// The shape in `layout` of `batch` images of that spatial size.
Shape images_shape(Index batch, Index channels, const Dims& size, Layout layout);

/// The sampling of PyTorch's and ONNX's options. `edge` is `zeros`, `border` or `reflect`.
GridSampling normalized_sampling(SampleFilter filter, SampleEdge edge, bool align_corners);

/// The grid, `[N, size…, axes]`, that the matrices `theta`, `[N, axes, axes + 1]`, map the pixels
/// of an image of that spatial size to.
Value affine_grid_of(Builder& b, const Value& theta, const Dims& size, bool align_corners);

}  // namespace convkit::detail
