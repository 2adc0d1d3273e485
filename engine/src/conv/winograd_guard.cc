#include "conv/winograd_guard.h"

#include <algorithm>

#include "core/copy.h"

namespace convkit::detail {
namespace {

using Windows = std::array<WindowRow, kAxes>;

/// Returns the largest magnitude in the part of `image` that a tile's transforms span.
double peak_of(const Engine& engine, const WinogradPlan& plan, View image, const Extent& tile) {
  for (std::size_t i = 1; i <= kAxes; ++i) {
    const WinogradAxis& axis = plan.axes[i - 1];
    const Index first = axis.start(tile[i]).in;
    const Index begin = std::max<Index>(ceil_div(-first, axis.ways()), 0);
    const Index end = std::min(ceil_div(image.shape[i] - first, axis.ways()), axis.input_span());
    if (end <= begin) return 0;
    image = image.sliced(i, first + begin * axis.ways(), end - begin, axis.ways());
  }
  return magnitudes_of(engine, image).largest;
}

void doubt_outputs(Guard& guard, const WinogradPlan& plan, const Extent& tile) {
  Extent counts = {1};
  Extent firsts = {tile[0]};
  for (std::size_t i = 1; i <= kAxes; ++i) {
    counts[i] = plan.axes[i - 1].outputs * plan.axes[i - 1].phases;
    firsts[i] = plan.axes[i - 1].start(tile[i]).out;
  }
  Extent at = {};
  do {
    Extent pixel = firsts;
    bool exists = true;
    for (std::size_t i = 1; i <= kAxes; ++i) {
      pixel[i] += at[i] * plan.axes[i - 1].ways();
      exists = exists && pixel[i] >= 0 && pixel[i] < plan.axes[i - 1].axis().out;
    }
    if (exists) guard.doubt(pixel);
  } while (advance(at, counts));
}

}  // namespace

void review_tiles(const Engine& engine, Guard& guard, const WinogradPlan& plan, const View& x,
                  Extent first, Index count, double peak) {
  // Where the transforms skip pixels that a tile spans, `peak` may be below the tile's own.
  const bool is_bound = std::ranges::none_of(plan.axes, &WinogradAxis::skips_pixels);
  if (is_bound && guard.is_harmless(peak)) return;
  const View image = x.sliced(0, first[0], 1);
  const auto& [depth, height, width] = plan.axes;
  Windows windows = {depth.windows(first[1], 1), height.windows(first[2], 1)};
  for (const Index end = first[3] + count; first[3] < end;) {
    // Tiles are taken together if they follow each other on one sub-grid, or lie side by side.
    const Index ways = width.ways();
    const Index tiles = ways == 1 ? count : std::min(end - first[3], ways - first[3] % ways);
    windows[2] = width.windows(first[3], ways == 1 ? tiles : 1);
    windows[2].ways = ways == 1 ? 1 : tiles;
    const bool are_safe = is_bound && guard.accepts(image, windows, peak);
    for (Extent tile = first; !are_safe && tile[3] < first[3] + tiles; ++tile[3]) {
      windows[2] = width.windows(tile[3], 1);
      if (is_bound && guard.accepts(image, windows, peak)) continue;
      if (!guard.accepts(image, windows, peak_of(engine, plan, image, tile)))
        doubt_outputs(guard, plan, tile);
    }
    first[3] += tiles;
  }
}

}  // namespace convkit::detail
