// Reading an image at the points of a grid, and the two gradients of that.
//
// `x` is `[N, C, spatial…]` with 1 to 3 spatial axes, none empty, and `y` is `[N, C, points…]`.
// `grid` is `[N, points…, axes]`, and its first coordinate belongs to the last axis of `x`.
#pragma once

#include "core/view.h"
#include "kernels/sampling.h"

namespace convkit::detail {

class Engine;

struct GridSampling {
  /// What the grid's numbers mean.
  enum class Units : std::uint8_t {
    /// -1 and 1 are the image's edges.
    edges,
    /// -1 and 1 are the centres of the outermost pixels, as with `align_corners`.
    centers,
    /// 0 is the centre of the first pixel, and 1 that of the second.
    pixels,
  };
  SampleFilter filter = SampleFilter::linear;
  SampleEdge edge = SampleEdge::zeros;
  Units units = Units::edges;
};

void sample_grid(Engine& engine, const GridSampling& sampling, const View& y, const View& x,
                 const View& grid);
void sample_grid_input_gradient(Engine& engine, const GridSampling& sampling, const View& dx,
                                const View& dy, const View& grid);
void sample_grid_grid_gradient(Engine& engine, const GridSampling& sampling, const View& dgrid,
                               const View& dy, const View& x, const View& grid);

}  // namespace convkit::detail
