// Splits a tile of outputs into regions whose pixels all have the same taps on the input.
//
// Inside a region no tap needs a bounds check. Padding is never read, and a transposed window is
// split by stride phase, so it never multiplies by inserted zeros. A kernel receives a region as
// two lists of offsets, one for the pixels and one for the taps.
#pragma once

#include <array>

#include "core/function_ref.h"
#include "kernels/table.h"
#include "window/tiling.h"

namespace convkit::detail {

/// The sequence `first + i * step`.
struct Steps {
  Index first;
  Index step;
};

/// A region along one axis. Tap `t` of pixel `i` reads input `in.first + i * in.step + t * reach`.
struct Run {
  Index pixels;
  Steps out;
  Steps in;
  Index taps;
  /// The taps' indices in the kernel.
  Steps kernel;
  Index reach;
  /// The number of taps that lie on the input or on its padding.
  Index padded_taps;
};

/// Offsets on a grid of four axes, in row-major order.
struct OffsetGrid {
  Offset first = 0;
  std::array<Offset, 4> count = {1, 1, 1, 1};
  std::array<Offset, 4> step = {};

  static OffsetGrid evenly(Index count, Index step) {
    return {0, {1, 1, 1, static_cast<Offset>(count)}, {0, 0, 0, static_cast<Offset>(step)}};
  }

  [[nodiscard]] Offset size() const { return count[0] * count[1] * count[2] * count[3]; }
  /// Writes `length` of the grid's offsets, starting with the one at position `begin`.
  void list(Offset begin, Offset length, Offset* offsets) const;
  /// Returns the grid with `axis` removed.
  [[nodiscard]] OffsetGrid without(std::size_t axis) const;
};

/// Merges the axes of two grids of equal shape wherever both allow it. The axes that remain are
/// moved to the back, so that the inner loop is as long as possible.
void coalesce(OffsetGrid& a, OffsetGrid& b);

/// The addresses of an image's pixels. A pixel lies `origin + Σ index * strides` elements after
/// `data`.
struct Image {
  Image(const View& view);
  /// Wraps a view that holds only `tile`, so that it takes the coordinates of the whole image.
  Image(const View& part, const Tile& tile);

  std::byte* data;
  Index origin = 0;
  Extent strides;
};

struct Region {
  Range batch;
  std::array<Run, kAxes> runs;

  [[nodiscard]] Index taps() const { return runs[0].taps * runs[1].taps * runs[2].taps; }
  /// Return the offset of each pixel in the output, and of its first tap in the input.
  [[nodiscard]] OffsetGrid outputs(const Image& y) const;
  [[nodiscard]] OffsetGrid inputs(const Image& x) const;
  /// Returns each tap's distance from the first tap, in the input. The grid's last axis is left
  /// free for the channels.
  [[nodiscard]] OffsetGrid input_taps(const Image& x) const;
  /// Returns each tap's offset in a kernel whose three spatial axes have these strides.
  [[nodiscard]] OffsetGrid kernel_taps(const std::array<Index, kAxes>& strides) const;
};

/// Returns the strides of a row-major kernel that has `inner` elements per tap.
std::array<Index, kAxes> kernel_strides(const Window& window, Index inner);

/// Visits the regions of `tile`. Each pixel is in exactly one, and a region may have no taps.
/// Without `clips`, the padding counts as input, so there is only one region for each stride phase.
void for_each_region(const Window& window, const Tile& tile, FunctionRef<void(const Region&)> visit,
                     bool clips = true);

/// Returns the stride of a transposed window on each axis, and 1 for other windows. A tile whose
/// sides are multiples of it has equally many pixels in each stride phase.
Extent phase_unit(const Window& window);
/// Returns how many of an output's taps lie on the input, on average.
double mean_taps(const Window& window);

}  // namespace convkit::detail
