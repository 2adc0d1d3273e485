// Rewrites any window as short kernels of stride 1, which is what Winograd's transforms take.
//
// Along each axis: a dilated kernel works on interleaved sub-grids. A strided or long kernel is cut
// into pieces, whose inputs become further input channels. A transposed one has a kernel for each
// stride phase, whose results are further output channels.
#pragma once

#include <array>

#include "window/filter.h"
#include "window/tiling.h"

namespace convkit::detail {

class WinogradAxis {
 public:
  WinogradAxis(const Axis& axis, bool transposed, int most_points);

  /// 1 where the kernel has one tap a stride, and is not transformed.
  Index points = 1;
  Index taps = 1;
  Index outputs = 1;
  Index pieces = 1;
  Index phases = 1;
  Index tiles = 1;
  /// Between the pixels of a tile, in the input and in the output.
  Index in_step;
  Index out_step;

  /// The interleaved sub-grids. Above 1, consecutive tiles start on neighbouring pixels.
  [[nodiscard]] Index ways() const { return axis_.dilation; }

  /// Where a tile's first pixel lies for piece 0 and phase 0. Phases follow each other.
  struct Start {
    Index in;
    Index out;
  };
  [[nodiscard]] Start start(Index tile) const;
  /// How much further a piece reads than piece 0.
  [[nodiscard]] Index piece_offset(Index piece) const;
  /// The kernel index of a piece's tap, or -1 where that is past the kernel.
  [[nodiscard]] Index kernel_index(Index piece, Index phase, Index tap) const;
  /// The weight of a tap in a point.
  [[nodiscard]] double coefficient(Index point, Index tap) const;

 private:
  [[nodiscard]] Index first_tap(Index piece) const;

  Axis axis_;
  bool transposed_;
  /// The taps of one phase or stride residue.
  Index reach_;
};

struct WinogradPlan {
  WinogradPlan(const Window& window, int most_points);

  std::array<WinogradAxis, kAxes> axes;

  /// One of the axes' counts for each of them, and its product.
  [[nodiscard]] Extent each(Index WinogradAxis::* count, Index batch = 1) const;
  [[nodiscard]] Index all(Index WinogradAxis::* count) const { return product(each(count)); }
  [[nodiscard]] int rank() const;
};

/// How many tiles are transformed and multiplied together, for rows of `row_bytes` a point.
Index tiles_at_once(Index points, Index row_bytes, Index weight_bytes, Index tile_rows);

}  // namespace convkit::detail
