// Transforms a strip of Winograd tiles, which are neighbours along the width, from an image to the
// points and back.
//
// Depth and height are transformed on whole rows of the strip. A row's elements are adjacent for
// any number of channels, so they fill the vectors and stream from memory, and the overlap of
// neighbouring tiles is transformed only once. Only the width is transformed tile by tile.
#pragma once

#include "conv/winograd_plan.h"
#include "kernels/winograd.h"

namespace convkit::detail {

/// Covers a range of the grid's Winograd tiles by calling `take(tile, most, index)` repeatedly.
/// Each call handles up to `most` tiles of one row, and returns how many it did. `index` is the
/// position of `tile` in the range.
void for_each_strip(const Extent& grid, Range tiles,
                    FunctionRef<Index(const Extent&, Index, Index)> take);

class WinogradRows {
 public:
  /// A row of a strip is cut to about this many elements, so that a plane of rows fits the L1
  /// cache.
  static constexpr Index kFlatWidth = 640;

  /// The address of the first tile's first point, and the distances in elements between points,
  /// between tiles, and between pieces or phases.
  struct Points {
    std::byte* data;
    Index point_step;
    Index tile_step;
    Index part_step;
    /// If this is set, `to_points` raises it to the largest magnitude that it reads, or to NaN.
    double* peak = nullptr;
  };
  struct PostOps {
    /// The bias of all the image's channels, repeated for `kFlatWidth` more elements.
    const std::byte* bias;
    Clamp clamp;
    Epilogue epilogue;
  };

  static Index scratch_bytes(const WinogradPlan& plan, Index channels, Index element_bytes);

  WinogradRows(const Engine& engine, const WinogradPlan& plan, const View& image, Range channels,
               std::byte* scratch);

  /// Both transform between 1 and `most` Winograd tiles, starting at `tile`, and return how many.
  /// `to_points` writes whole vectors in rising order, and `from_points` reads whole vectors. With
  /// `gradient`, the image is the output gradient, and the plan must have stride 1 and one piece.
  [[nodiscard]] Index to_points(const Extent& tile, Index most, const Points& points,
                                bool gradient = false) const;
  [[nodiscard]] Index from_points(const Extent& tile, Index most, const Points& points,
                                  const PostOps& post_ops) const;

 private:
  /// `count` pixels of one axis, which start at `first` and lie `step` apart. Those numbered
  /// `[begin, end)` are inside the image.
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
                            Index columns_per_tile) const;
  [[nodiscard]] std::byte* pixel(Index batch, const Span& d, const Span& h, const Span& w) const;
  void apply_strip_epilogue(Epilogue epilogue, Index batch, const Span& d, const Span& h,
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
