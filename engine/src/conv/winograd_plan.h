// Rewrites any window as short kernels of stride 1, which is what Winograd's transforms take.
//
// Each axis is rewritten separately. A dilated kernel works on interleaved sub-grids. A strided or
// long kernel is cut into pieces, whose inputs become extra input channels. A transposed kernel
// becomes one kernel per stride phase, whose results become extra output channels.
#pragma once

#include <array>

#include "conv/guard.h"
#include "conv/transform.h"
#include "window/filter.h"
#include "window/tiling.h"

namespace convkit::detail {

/// The most points on each axis: 4, 6 or 8, or 1 to leave that axis to the plain sum.
using WinogradPoints = TransformSizes;

class WinogradAxis {
 public:
  WinogradAxis(const Axis& axis, bool transposed, int most_points);

  /// The number of points. With 1 the axis is not transformed, as is always so where the kernel is
  /// no longer than its stride.
  Index points = 1;
  Index taps = 1;
  Index outputs = 1;
  Index pieces = 1;
  Index phases = 1;
  Index tiles = 1;
  /// The distance between the pixels of a Winograd tile, in the input and in the output.
  Index in_step;
  Index out_step;

  /// The number of interleaved sub-grids. If there are several, consecutive Winograd tiles start on
  /// neighbouring pixels.
  [[nodiscard]] Index ways() const { return axis_.dilation; }

  [[nodiscard]] const Axis& axis() const { return axis_; }
  /// The number of pixels on its sub-grid that a Winograd tile's input spans, and whether its
  /// pieces leave some of those out.
  [[nodiscard]] Index input_span() const;
  [[nodiscard]] bool skips_pixels() const;
  /// The windows of `count` Winograd tiles that follow each other on a sub-grid. Where the phases
  /// have different taps, these are the taps that all of them have.
  [[nodiscard]] WindowRow windows(Index tile, Index count) const;

  /// The position of a Winograd tile's first pixel, for piece 0 and phase 0. Each further phase
  /// starts one output pixel later.
  struct Start {
    Index in;
    Index out;
  };
  [[nodiscard]] Start start(Index tile) const;
  /// Returns the distance from the input of piece 0 to the input of `piece`.
  [[nodiscard]] Index piece_offset(Index piece) const;
  /// Returns the kernel index of a piece's tap, or -1 if the tap lies beyond the kernel.
  [[nodiscard]] Index kernel_index(Index piece, Index phase, Index tap) const;
  /// Returns an entry of the weight transform: the factor of `tap` in `point`.
  [[nodiscard]] double coefficient(Index point, Index tap) const;

 private:
  [[nodiscard]] Index first_tap(Index piece) const;

  Axis axis_;
  bool transposed_;
  /// The most taps that one stride phase has.
  Index reach_;
};

struct WinogradPlan {
  WinogradPlan(const Window& window, WinogradPoints points);

  std::array<WinogradAxis, kAxes> axes;

  /// `each` returns one member of every axis, after `batch`. `all` returns the members' product.
  [[nodiscard]] Extent each(Index WinogradAxis::* count, Index batch = 1) const;
  [[nodiscard]] Index all(Index WinogradAxis::* count) const { return product(each(count)); }
  [[nodiscard]] int rank() const;
};

/// Returns how many Winograd tiles to transform and multiply together. Each takes `row_bytes` per
/// point, and the result is usually a multiple of the microtile's rows.
Index tiles_at_once(Index points, Index row_bytes, Index weight_bytes, Index tile_rows);

}  // namespace convkit::detail
