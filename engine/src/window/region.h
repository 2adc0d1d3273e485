// Splits a tile of outputs into regions whose pixels all have the same taps on the input.
//
// Within a region no tap needs a test: padding is never read, and a transposed window, split by
// stride phase, multiplies no zeros. Kernels get a region as two lists of offsets, pixels and taps.
#pragma once

#include <array>

#include "core/function_ref.h"
#include "kernels/table.h"
#include "window/tiling.h"

namespace convkit::detail {

/// `first + i * step`.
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
  /// The taps on the input or on its padding.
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
  /// Writes `length` offsets, from number `begin` on.
  void list(Offset begin, Offset length, Offset* offsets) const;
  /// The same without `axis`.
  [[nodiscard]] OffsetGrid without(std::size_t axis) const;
};

/// Rewrites two grids of one shape with as few and as long axes as possible, at the back.
void coalesce(OffsetGrid& a, OffsetGrid& b);

/// Where an image's pixels lie: at `data`, `origin + Σ index * strides` elements on.
struct Image {
  Image(const View& view);
  /// For a view that holds only `tile`, addressed as the whole image is.
  Image(const View& part, const Tile& tile);

  std::byte* data;
  Index origin = 0;
  Extent strides;
};

struct Region {
  Range batch;
  std::array<Run, kAxes> runs;

  [[nodiscard]] Index taps() const { return runs[0].taps * runs[1].taps * runs[2].taps; }
  /// Each pixel's place in the output, and that of its first tap in the input.
  [[nodiscard]] OffsetGrid outputs(const Image& y) const;
  [[nodiscard]] OffsetGrid inputs(const Image& x) const;
  /// Each tap's distance from the first, in the input. The last axis is left for channels.
  [[nodiscard]] OffsetGrid input_taps(const Image& x) const;
  /// Each tap's place in a kernel whose three spatial axes have these strides.
  [[nodiscard]] OffsetGrid kernel_taps(const std::array<Index, kAxes>& strides) const;
};

/// The strides of a row-major kernel with `inner` elements a tap.
std::array<Index, kAxes> kernel_strides(const Window& window, Index inner);

/// Visits regions that hold each pixel of `tile` once; some may have no tap.
void for_each_region(const Window& window, const Tile& tile,
                     FunctionRef<void(const Region&)> visit);

/// Sides that give a tile the same number of pixels in each stride phase.
Extent phase_unit(const Window& window);
/// The mean number of taps of an output that lie on the input.
double mean_taps(const Window& window);

}  // namespace convkit::detail
