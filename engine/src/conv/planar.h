// Convolution with few outputs a group, vectorised along the width instead of the channels.
//
// A region's input is transposed into one plane a channel, with its strides taken out, so that each
// tap is a shift of a plane. The matrix product then has the outputs as rows and the pixels as
// columns.
#pragma once

#include "conv/product.h"

namespace convkit::detail {

struct Planar {
  /// Beyond the task's lists.
  static constexpr Index kScratchBytes = Index{1} << 20;

  /// `Panels::view`, of one panel.
  const View& weights;
  const std::byte* bias;
  Clamp clamp;
  Index outputs;

  /// They depend on the sizes alone, since they decide which regions `run` takes.
  [[nodiscard]] Tiling tiles(const Window& window, const Extent& size) const;
  /// Computes all the region's channels, or returns false where it is too small or too large.
  bool run(const Engine& engine, const Region& region, const Image& x, const Image& y,
           std::byte* scratch) const;
};

}  // namespace convkit::detail
