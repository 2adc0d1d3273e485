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

View crop(const View& image, const Box& box) {
  View part = image;
  Index offset = 0;
  for (std::size_t i = 0; i < 4; ++i) {
    offset += box.first[i] * image.strides[i];
    part.shape[i] = box.count[i];
  }
  part.data = image.at(offset);
  return part;
}

Tiling::Tiling(const Extent& size, const Extent& box) : size_(size), box_(box) {
  for (std::size_t i = 0; i < 4; ++i) counts_[i] = ceil_div(size[i], box[i]);
}

Tiling Tiling::of_about(Index pixels, const Extent& size, const Extent& unit) {
  if (product(size) <= pixels) return {size, size};
  Extent box = {};
  for (std::size_t i = 0; i < 4; ++i) box[i] = std::min(unit[i], size[i]);
  for (std::size_t i = 4; i-- > 0;) {
    const Index most = std::max<Index>(pixels / product(box), 1) * box[i];
    box[i] = std::min(size[i], round_up(ceil_div(size[i], ceil_div(size[i], most)), box[i]));
    if (box[i] < size[i]) break;
  }
  return {size, box};
}

Box Tiling::operator[](Index index) const {
  Box box = {};
  for (std::size_t i = 4; i-- > 0;) {
    if (counts_[i] > 1) {
      box.first[i] = index % counts_[i] * box_[i];
      index /= counts_[i];
    }
    box.count[i] = std::min(box_[i], size_[i] - box.first[i]);
  }
  return box;
}

Range piece_of(Index size, Index unit, Index pieces, Index index) {
  if (pieces == 1) return {0, size};
  const Index units = size / unit;
  const Index first = units * index / pieces * unit;
  return {first, (index + 1 == pieces ? size : units * (index + 1) / pieces * unit) - first};
}

void finish_box(Finish finish, const View& part, const Box& box, const Extent& size,
                Range channels) {
  // Whole rows that follow each other evenly make one strip.
  Extent strips = box.count;
  Index pixels = 1;
  Index stride = channels.count;
  for (std::size_t i = 4; i-- > 0;) {
    if (pixels == 1) stride = part.strides[i];
    if (box.count[i] > 1 && part.strides[i] != pixels * stride) break;
    pixels *= box.count[i];
    strips[i] = 1;
    if (box.count[i] < size[i]) break;
  }
  for (Index n = 0; n < strips[0]; ++n) {
    for (Index d = 0; d < strips[1]; ++d) {
      for (Index h = 0; h < strips[2]; ++h) {
        const Index row =
            ((box.first[0] + n) * size[1] + box.first[1] + d) * size[2] + box.first[2] + h;
        finish({part.at(n * part.strides[0] + d * part.strides[1] + h * part.strides[2]),
                pixels == 1 ? channels.count : stride, row * size[3] + box.first[3], pixels,
                channels.first, channels.count});
      }
    }
  }
}

}  // namespace convkit::detail
