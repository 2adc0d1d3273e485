// Cuts an image's pixels into boxes, the units of work.
#pragma once

#include <array>

#include "conv/problem.h"
#include "core/view.h"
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

struct Box {
  Extent first;
  Extent count;
};

/// The part of `image` in `box`.
View crop(const View& image, const Box& box);

class Tiling {
 public:
  /// Boxes of `box` pixels, and smaller ones at the far ends.
  Tiling(const Extent& size, const Extent& box);
  /// Even boxes of at most about `pixels`, whole rows where they fit. Their sides are multiples of
  /// `unit`.
  static Tiling of_about(Index pixels, const Extent& size, const Extent& unit = {1, 1, 1, 1});

  [[nodiscard]] const Extent& box() const { return box_; }
  /// The boxes along each axis, and in all.
  [[nodiscard]] const Extent& counts() const { return counts_; }
  [[nodiscard]] Index count() const { return product(counts_); }
  /// In row-major order.
  Box operator[](Index index) const;

 private:
  Extent size_;
  Extent box_;
  Extent counts_ = {};
};

/// Piece `index` of `[0, size)` cut into `pieces` at multiples of `unit`; the last takes the rest.
struct Range {
  Index first;
  Index count;
};
Range piece_of(Index size, Index unit, Index pieces, Index index);

/// Hands `finish` the strips of `box`. `part` holds the box's pixels, and `channels` of an output
/// of `size`.
void finish_box(Finish finish, const View& part, const Box& box, const Extent& size,
                Range channels);

}  // namespace convkit::detail
