// Winograd's transforms of one tile, along each of up to three axes in turn.
//
// An axis has 4, 6 or 8 points: 0, pairs ±p, and infinity. With `points` inputs and `r` taps it
// gives `points + 1 - r` outputs. An axis of 1 point is not transformed.
#pragma once

#include <cstddef>

#include "kernels/table.h"

namespace convkit::detail {

/// The positive points for 4, 6 and 8. Reciprocal pairs near 1 keep the rounding error least.
inline constexpr double kWinogradPairs[3][3] = {{1}, {0.625, 1.6}, {1, 0.5, 2}};

/// A tile of an image along one axis: its pixels `[begin, end)` exist, `step` elements apart.
struct TileAxis {
  Offset size;
  Offset begin;
  Offset end;
  Offset step;
};

/// Carries `channels` between a tile of an image and its points, which lie `point_step` apart.
struct Tile {
  /// The transformed axes come last, and the others have size 1.
  TileAxis axes[3];
  int rank;
  /// The tile's pixel (0, 0, 0), which need not exist, is `origin` elements from `image`.
  std::byte* image;
  Offset origin;
  /// How far from `image` a whole vector may be read, in elements.
  Offset readable;
  /// Each point has room for the channels rounded up to whole vectors.
  std::byte* points;
  Offset point_step;
  Offset channels;
  /// For outputs. The bias is read in whole vectors.
  const std::byte* bias;
  bool clamp;
  double low;
  double high;
};

struct WinogradKernels {
  /// For 4, 6 and 8 points. Pixels that do not exist read as 0, and are not written.
  void (*to_points[3])(const Tile& tile);
  void (*from_points[3])(const Tile& tile);
};

/// Indexed by `dtype == DType::float64`.
struct WinogradTable {
  WinogradKernels of[2];
};

}  // namespace convkit::detail
