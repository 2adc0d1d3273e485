#include "primitives/grid_sample.h"

#include "primitives/backward.h"
#include "primitives/checks.h"

namespace convkit::detail {
namespace {

/// Its inputs are the result's gradient, the grid, and for the grid's own gradient, the image.
struct GridSampleGradient final : PrimitiveOf<GridSampleGradient> {
  static constexpr char kName[] = "GridSampleGradient";
  GridSampleGradient(const GridSample& forward, const Type& type) : forward(forward), type(type) {}

  [[nodiscard]] Types infer(Views /*inputs*/) const override { return {type}; }
  void eval(Engine& engine, Views inputs, Views outputs) const override {
    const auto image = [&](const View& view) {
      return as_channels_first(view, forward.image_layout);
    };
    if (inputs.has(2)) {
      sample_grid_grid_gradient(engine, forward.sampling, outputs[0], image(inputs[0]),
                                image(inputs[2]), inputs[1]);
    } else {
      sample_grid_input_gradient(engine, forward.sampling, image(outputs[0]), image(inputs[0]),
                                 inputs[1]);
    }
  }
  void vjp(Backward& back) const override { back.refuse(); }

  GridSample forward;
  Type type;
};

}  // namespace

Types GridSample::infer(Views inputs) const {
  const Shape& grid = inputs.floating(1, "grid").shape;
  const auto axes = static_cast<Index>(inputs.floating(0).rank()) - 2;
  if (axes < 1 || axes > 3) {
    fail("input must have batch, channel and 1 to 3 spatial axes, got {}", {inputs[0].shape});
  }
  const View x = as_channels_first(inputs[0], image_layout);
  if (grid.size() != x.rank() || grid[0] != x.shape[0] || grid.back() != axes) {
    fail("grid must have rank {}, a batch of {} and a last axis of {}, got {}",
         {x.rank(), x.shape[0], axes, grid});
  }
  if (element_count(part(x.shape, 2)) == 0) fail("input has no pixels to sample");
  return {{x.dtype,
           images_shape(x.shape[0], x.shape[1], part(grid, 1, grid.size() - 1), image_layout)}};
}

void GridSample::eval(Engine& engine, Views inputs, Views outputs) const {
  sample_grid(engine, sampling, as_channels_first(outputs[0], image_layout),
              as_channels_first(inputs[0], image_layout), inputs[1]);
}

Saved GridSample::saved(OperandSet wanted) const {
  return {(wanted & operand_bit(1)) != 0 ? kAllOperands : operand_bit(1)};
}

void GridSample::vjp(Backward& back) const {
  for (std::size_t i = 0; i < 2; ++i) {
    if (!back.wants(i)) continue;
    back.give(i, back.b.apply(GridSampleGradient(*this, *back.type(i)),
                              {back.grad(), back.input(1), i == 1 ? back.input(0) : Value()}));
  }
}

LayoutRule GridSample::layout(Views inputs) const {
  if (image_layout == Layout::channels_last || inputs[0].shape[1] == 1) {
    return {LayoutRule::Result::row_major};
  }
  return {LayoutRule::Result::channels_last, 1};
}

View as_channels_first(const View& images, Layout layout) {
  if (layout == Layout::channels_first) return images;
  return images.permuted(inverse_axes(channels_last_axes(images.rank(), Layout::channels_first)));
}

Shape images_shape(Index batch, Index channels, const Dims& size, Layout layout) {
  if (layout == Layout::channels_first) return joined({batch, channels}, size);
  return joined(joined({batch}, size), {channels});
}

GridSampling normalized_sampling(SampleFilter filter, SampleEdge edge, bool align_corners) {
  if (align_corners) return {filter, edge, GridSampling::Units::centers};
  return {filter, edge == SampleEdge::reflect ? SampleEdge::symmetric : edge};
}

Value affine_grid_of(Builder& b, const Value& theta, const Dims& size, bool align_corners) {
  const auto axes = static_cast<Index>(size.size());
  const Shape& shape = float_view(theta, "theta").shape;
  if (axes < 1 || axes > 3) fail("size must have 1 to 3 spatial axes, got {}", {size});
  if (part(shape, 1) != Shape{axes, axes + 1}) {
    fail("theta must be [N, {}, {}], got {}", {axes, axes + 1, shape});
  }
  element_count(size);
  const DType dtype = compute_type(theta.dtype());
  const Value matrices = b.cast(theta, dtype);
  const auto column = [&](Index i) {
    return b.reshape(b.slice(matrices, 2, i, 1),
                     joined(joined({shape[0]}, repeated(size.size(), 1)), {axes}));
  };
  Value grid = column(axes);
  for (std::size_t axis = 0; axis < size.size(); ++axis) {
    const auto pixels = static_cast<double>(size[axis]);
    const double half = (align_corners && pixels > 1 ? pixels - 1 : pixels) / 2;
    const Value numbers = b.reshape(b.cast(b.counting(size[axis]), dtype),
                                    joined({size[axis]}, repeated(size.size() - axis, 1)));
    const Value positions =
        b.map(ElementOp::div, b.map(ElementOp::sub, numbers, (pixels - 1) / 2), half);
    const Value term =
        b.map(ElementOp::mul, positions, column(axes - 1 - static_cast<Index>(axis)));
    grid = b.map(ElementOp::add, grid, term);
  }
  return b.cast(grid, theta.dtype());
}

}  // namespace convkit::detail
