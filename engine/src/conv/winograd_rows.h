// Carries a strip of tiles, neighbours along the width, between an image and Winograd's points.
//
// Depth and height are transformed on whole rows of the strip. Those are adjacent elements whatever
// the number of channels, they stream from memory, and neighbouring tiles share their overlap. Only
// the width is transformed tile by tile.
#pragma once

#include "conv/winograd_plan.h"
#include "kernels/winograd.h"

namespace convkit::detail {

/// Calls `take(tile, most, index)`, which says how many tiles of that row it took, until a range of
/// the grid's tiles is done. `index` counts from the range's first.
void for_each_strip(const Extent& grid, Range tiles,
                    FunctionRef<Index(const Extent&, Index, Index)> take);

class WinogradRows {
 public:
  /// A row of a strip is cut to about this many elements, so that a plane of rows fits the L1
  /// cache.
  static constexpr Index kFlatWidth = 640;

  /// The first tile's first point, and the elements to the next point, tile, and piece or phase.
  struct Points {
    std::byte* data;
    Index point_step;
    Index tile_step;
    Index part_step;
  };
  struct Ending {
    /// Of all the image's channels, and repeated for `kFlatWidth` more.
    const std::byte* bias;
    Clamp clamp;
    Epilogue epilogue;
  };

  static Index scratch_bytes(const WinogradPlan& plan, Index channels, Index element_bytes);

  WinogradRows(const Engine& engine, const WinogradPlan& plan, const View& image, Range channels,
               std::byte* scratch);

  /// Both take from 1 to `most` tiles, from `tile` on, and return how many. A piece's points are
  /// written in whole vectors, in rising order; a phase's points are read in whole vectors.
  /// With `gradient`, the image is the output's gradient of a plan of stride 1 and one piece.
  [[nodiscard]] Index to_points(const Extent& tile, Index most, const Points& points,
                                bool gradient = false) const;
  [[nodiscard]] Index from_points(const Extent& tile, Index most, const Points& points,
                                  const Ending& ending) const;

 private:
  /// `count` pixels of an axis, `step` apart from `first` on, of which `[begin, end)` are in the
  /// image.
  struct Span {
    Index first;
    Index step;
    Index count;
    Index begin;
    Index end;

    [[nodiscard]] Index inside() const { return end - begin; }
    [[nodiscard]] Index start() const { return first + begin * step; }
  };
  struct Strip;

  [[nodiscard]] Span span(std::size_t axis, Index first, Index step, Index count) const;
  [[nodiscard]] Offset stride(std::size_t axis, const Span& span) const;
  [[nodiscard]] Strip strip(Index tile, Index first, Index most, Index columns,
                            Index columns_a_tile) const;
  [[nodiscard]] std::byte* pixel(Index batch, const Span& d, const Span& h, const Span& w) const;
  void finish_strip(Epilogue epilogue, Index batch, const Span& d, const Span& h,
                    const Strip& strip) const;

  const WinogradPlan& plan_;
  const View& image_;
  const WinogradKernels& kernels_;
  Range channels_;
  Index size_;
  Index lanes_;
  std::byte* scratch_;
};

}  // namespace convkit::detail
