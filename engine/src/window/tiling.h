// Cuts an image into tiles. A tile is a block of pixels that one task computes.
#pragma once

#include <array>

#include "core/view.h"
#include "window/filter.h"
#include "window/window.h"

namespace convkit::detail {

/// One number for each of N, D, H and W.
using Extent = std::array<Index, 4>;

constexpr Index product(const Extent& e) { return e[0] * e[1] * e[2] * e[3]; }
Extent extent_of(const View& image);
/// Returns the window of a 1×1 convolution over an image of `size`.
Window identity_window(const Extent& size);
/// Moves `index` to the next position in row-major order. Returns false when it wraps round to 0.
bool advance(Extent& index, const Extent& size);
/// Rounds `elements` up to an odd number of cache lines. Rows with that stride fall in different
/// cache sets, so they do not evict each other.
constexpr Index spread(Index elements) { return (ceil_div(elements, 16) | 1) * 16; }

struct Tile {
  Extent first;
  Extent count;
};

/// The part of `image` in `tile`.
View crop(const View& image, const Tile& tile);

class Tiling {
 public:
  /// Makes tiles of the extent `tile`. Those at the far ends may be smaller.
  Tiling(const Extent& size, const Extent& tile);
  /// Makes tiles of nearly equal size, with at most about `pixels` each. They span whole rows where
  /// those fit, and their sides are multiples of `unit`.
  static Tiling of_about(Index pixels, const Extent& size, const Extent& unit = {1, 1, 1, 1});

  [[nodiscard]] const Extent& tile() const { return tile_; }
  /// The number of tiles along each axis, and in all.
  [[nodiscard]] const Extent& counts() const { return counts_; }
  [[nodiscard]] Index count() const { return product(counts_); }
  /// Tiles are numbered in row-major order.
  Tile operator[](Index index) const;

 private:
  Extent size_;
  Extent tile_;
  Extent counts_ = {};
};

struct Range {
  Index first;
  Index count;
};

/// Cuts `[0, size)` into `pieces` at multiples of `unit`, and returns piece `index`. The last piece
/// also takes the remainder.
Range piece_of(Index size, Index unit, Index pieces, Index index);

/// Applies `epilogue` to one tile on the calling thread, strip by strip. `part` holds the given
/// channels of the tile's pixels, and `size` is the extent of the whole output.
void apply_epilogue_to_tile(Epilogue epilogue, const View& part, const Tile& tile,
                            const Extent& size, Range channels);

}  // namespace convkit::detail
