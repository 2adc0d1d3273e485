// Cuts an image's pixels into tiles, the units of work.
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
/// The window of one tap over an image of `size`.
Window identity_window(const Extent& size);
/// Steps `index` on in row-major order; false once it has wrapped round.
bool advance(Extent& index, const Extent& size);
/// `elements` rounded up to an odd number of cache lines, so that rows so far apart share no cache
/// set.
constexpr Index spread(Index elements) { return (ceil_div(elements, 16) | 1) * 16; }

struct Tile {
  Extent first;
  Extent count;
};

/// The part of `image` in `tile`.
View crop(const View& image, const Tile& tile);

class Tiling {
 public:
  /// Tiles of `tile` pixels, and smaller ones at the far ends.
  Tiling(const Extent& size, const Extent& tile);
  /// Even tiles of at most about `pixels`, whole rows where they fit. Their sides are multiples of
  /// `unit`.
  static Tiling of_about(Index pixels, const Extent& size, const Extent& unit = {1, 1, 1, 1});

  [[nodiscard]] const Extent& tile() const { return tile_; }
  /// The tiles along each axis, and in all.
  [[nodiscard]] const Extent& counts() const { return counts_; }
  [[nodiscard]] Index count() const { return product(counts_); }
  /// In row-major order.
  Tile operator[](Index index) const;

 private:
  Extent size_;
  Extent tile_;
  Extent counts_ = {};
};

/// Piece `index` of `[0, size)` cut into `pieces` at multiples of `unit`; the last takes the rest.
struct Range {
  Index first;
  Index count;
};
Range piece_of(Index size, Index unit, Index pieces, Index index);

/// Hands `epilogue` the strips of `tile`. `part` holds the tile's pixels, and `channels` of an
/// output of `size`.
void apply_epilogue_to_tile(Epilogue epilogue, const View& part, const Tile& tile,
                            const Extent& size, Range channels);

}  // namespace convkit::detail
