#include "conv/fourier_guard.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/copy.h"
#include "kernels/map.h"

namespace convkit::detail {

using Op = ElementOp;

View TilePair::tile_at(std::byte* data) const {
  return View::dense(data, type, {1, shape[1], shape[2], shape[3]});
}

View TilePair::both_at(std::byte* data) const {
  return View::dense(data, type, {2 * part_bytes / element_size(type)});
}

View TilePair::results_at(std::byte* data, Index part, const Window& window,
                          const Tile& outputs) const {
  View results = tile_at(data + part * part_bytes);
  for (std::size_t i = 1; i <= kAxes; ++i)
    results = results.sliced(i, 0, outputs.count[i], window.axes[i - 1].stride);
  return results;
}

void TilePair::map(const Engine& engine, std::byte* to, ElementOp op, Source a, Source b, Source c,
                   Index skipped) const {
  const std::array<const Source*, 3> sources = {&a, &b, &c};
  std::array<float, 3> narrow = {};
  MapBlock block = {to, 0, 1, static_cast<Offset>(both_at(to).size() - skipped), {}};
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const Source& source = *sources[i];
    narrow[i] = static_cast<float>(source.number);
    const void* number =
        type == DType::float64 ? static_cast<const void*>(&source.number) : &narrow[i];
    block.sources[i] = {source.data != nullptr ? source.data : number, 0, source.data == nullptr};
  }
  const auto& kernels = engine.kernels<MapKernels>();
  (type == DType::float64 ? kernels.float64 : kernels.float32)(op, block);
}

WindowPeaks::WindowPeaks(const Engine& engine, const TilePair& pair, const Window& window,
                         std::span<const Tile> tiles, std::byte* memory)
    : engine_(engine), pair_(pair), window_(window), tiles_(tiles), peaks_(memory) {
  fill_here(engine, pair.both_at(memory), 0);
}

void WindowPeaks::add(std::byte* channel) {
  pair_.map(engine_, channel, Op::abs, channel);
  pair_.map(engine_, peaks_, Op::max, peaks_, channel);
}

// Each pass doubles the number of taps whose largest input an element holds.
void WindowPeaks::finish(Guard& guard, std::byte* spare) {
  std::byte* from = peaks_;
  const View tile = pair_.tile_at(peaks_);
  for (std::size_t i = 0; i < kAxes; ++i) {
    const Axis& axis = window_.axes[i];
    for (Index taps = 1; taps < axis.kernel; taps *= 2) {
      const Index shift = std::min(taps, axis.kernel - taps) * axis.dilation * tile.strides[i + 1];
      pair_.map(engine_, spare, Op::max, from, from + shift * element_size(pair_.type), 0.0, shift);
      std::swap(from, spare);
    }
  }
  if (from != peaks_) copy_here(engine_, pair_.both_at(peaks_), pair_.both_at(from));
  for (Index part = 0; const Tile& outputs : tiles_) {
    doubt_outside(engine_, guard, outputs, pair_.results_at(peaks_, part++, window_, outputs), 0,
                  guard.largest_input());
  }
}

Magnitudes WindowPeaks::measure(std::byte* data) const {
  Magnitudes all = {INFINITY, 0};
  for (Index part = 0; const Tile& outputs : tiles_)
    all = merged(all, magnitudes_of(engine_, pair_.results_at(data, part++, window_, outputs)));
  return all;
}

void WindowPeaks::select_up_to(double limit, std::byte* mask) const {
  pair_.map(engine_, mask, Op::less_equal, peaks_, limit);
}

double WindowPeaks::largest_up_to(double limit, std::byte* spare) const {
  select_up_to(limit, spare);
  if (measure(spare).largest == 0) return -1;
  pair_.map(engine_, spare, Op::where, spare, peaks_, 0.0);
  return measure(spare).largest;
}

void doubt_outside(const Engine& engine, Guard& guard, const Tile& tile, const View& numbers,
                   double low, double high) {
  constexpr Index kPiece = 256;
  const auto& kernels = engine.kernels<MagnitudeKernels>();
  const auto is_inside = [&](const Extent& at, Index count) {
    const Dims& strides = numbers.strides;
    const Magnitudes found =
        kernels.measure(numbers.at(at[1] * strides[1] + at[2] * strides[2] + at[3] * strides[3]),
                        numbers.dtype, static_cast<Offset>(count), static_cast<Offset>(strides[3]));
    return found.smallest >= low && found.largest <= high;
  };
  const Tiling pieces(tile.count, {1, 1, 1, kPiece});
  Extent piece = {};
  do {
    Extent at = {0, piece[1], piece[2], piece[3] * kPiece};
    const Index end = std::min(at[3] + kPiece, tile.count[3]);
    if (is_inside(at, end - at[3])) continue;
    for (; at[3] < end; ++at[3]) {
      if (is_inside(at, 1)) continue;
      guard.doubt(
          {tile.first[0], tile.first[1] + at[1], tile.first[2] + at[2], tile.first[3] + at[3]});
    }
  } while (advance(piece, pieces.counts()));
}

}  // namespace convkit::detail
