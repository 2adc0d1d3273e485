#include "window/tiling.h"

#include <algorithm>

namespace convkit::detail {

Extent extent_of(const View& image) {
  return {image.shape[0], image.shape[1], image.shape[2], image.shape[3]};
}

Window identity_window(const Extent& size) {
  Window window;
  for (std::size_t i = 0; i < kAxes; ++i) window.axes[i].in = window.axes[i].out = size[i + 1];
  return window;
}

bool advance(Extent& index, const Extent& size) {
  for (std::size_t i = 4; i-- > 0;) {
    if (++index[i] < size[i]) return true;
    index[i] = 0;
  }
  return false;
}

View crop(const View& image, const Tile& tile) {
  View part = image;
  Index offset = 0;
  for (std::size_t i = 0; i < 4; ++i) {
    offset += tile.first[i] * image.strides[i];
    part.shape[i] = tile.count[i];
  }
  part.data = image.at(offset);
  return part;
}

Tiling::Tiling(const Extent& size, const Extent& tile) : size_(size), tile_(tile) {
  for (std::size_t i = 0; i < 4; ++i) counts_[i] = ceil_div(size[i], tile[i]);
}

Tiling Tiling::of_about(Index pixels, const Extent& size, const Extent& unit) {
  if (product(size) <= pixels) return {size, size};
  Extent tile = {};
  for (std::size_t i = 0; i < 4; ++i) tile[i] = std::min(unit[i], size[i]);
  for (std::size_t i = 4; i-- > 0;) {
    const Index most = std::max<Index>(pixels / product(tile), 1) * tile[i];
    tile[i] = std::min(size[i], round_up(ceil_div(size[i], ceil_div(size[i], most)), tile[i]));
    if (tile[i] < size[i]) break;
  }
  return {size, tile};
}

Tile Tiling::operator[](Index index) const {
  Tile tile = {};
  for (std::size_t i = 4; i-- > 0;) {
    if (counts_[i] > 1) {
      tile.first[i] = index % counts_[i] * tile_[i];
      index /= counts_[i];
    }
    tile.count[i] = std::min(tile_[i], size_[i] - tile.first[i]);
  }
  return tile;
}

Range piece_of(Index size, Index unit, Index pieces, Index index) {
  if (pieces == 1) return {0, size};
  const Index units = size / unit;
  const Index first = units * index / pieces * unit;
  return {first, (index + 1 == pieces ? size : units * (index + 1) / pieces * unit) - first};
}

void apply_epilogue_to_tile(Epilogue epilogue, const View& part, const Tile& tile,
                            const Extent& size, Range channels) {
  // Whole rows that are evenly spaced in memory are merged into one strip.
  Extent strips = tile.count;
  Index pixels = 1;
  Index stride = channels.count;
  for (std::size_t i = 4; i-- > 0;) {
    if (pixels == 1) stride = part.strides[i];
    if (tile.count[i] > 1 && part.strides[i] != pixels * stride) break;
    pixels *= tile.count[i];
    strips[i] = 1;
    if (tile.count[i] < size[i]) break;
  }
  for (Index n = 0; n < strips[0]; ++n) {
    for (Index d = 0; d < strips[1]; ++d) {
      for (Index h = 0; h < strips[2]; ++h) {
        const Index row =
            ((tile.first[0] + n) * size[1] + tile.first[1] + d) * size[2] + tile.first[2] + h;
        epilogue({part.at(n * part.strides[0] + d * part.strides[1] + h * part.strides[2]),
                  pixels == 1 ? channels.count : stride, row * size[3] + tile.first[3], pixels,
                  channels.first, channels.count});
      }
    }
  }
}

}  // namespace convkit::detail
