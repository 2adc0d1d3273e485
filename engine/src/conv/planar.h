// Convolution with few outputs per group, vectorised along the width instead of the channels.
//
// A region's input is transposed into one plane per channel and stride phase, so that each tap
// reads a shifted plane. The matrix product then has the output channels as its rows and the pixels
// as its columns.
#pragma once

#include "conv/product.h"

namespace convkit::detail {

struct Planar {
  /// The scratch memory that a task needs in addition to its offset lists.
  static constexpr Index kScratchBytes = Index{1} << 20;

  /// The `view` of a `Panels` that has one panel per group.
  const View& weights;
  const std::byte* bias;
  Clamp clamp;
  Index outputs;

  /// The planar kernel is chosen for each region of a tile, so the tile sizes depend on the shapes
  /// and never on the thread count.
  [[nodiscard]] Tiling tiles(const Window& window, const Extent& size) const;
  /// Computes all the region's channels. Taps outside the input read zeros. Returns false, having
  /// done nothing, if the region is too small to pay or too large for the scratch memory.
  bool run(const Engine& engine, const Window& window, const Region& region, const Image& x,
           const Image& y, std::byte* scratch) const;
};

}  // namespace convkit::detail
