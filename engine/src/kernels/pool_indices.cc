// Vectors run along the channels where those are adjacent, the last one overlapping its neighbour.
#include "kernels/pool_indices.h"

#include "kernels/vec.h"

namespace convkit::detail {
namespace {

template <class V>
CONVKIT_INLINE Bits<V> largest_tap(const Lane<V>* x, const TapRange& depth, const TapRange& height,
                                   const TapRange& width) {
  x += depth.first + height.first + width.first;
  const Offset origin = depth.first_pixel + height.first_pixel + width.first_pixel;
  V largest = load<V>(x);
  auto found = splat<Bits<V>>(static_cast<std::int32_t>(origin));
  for (Offset d = 0; d < depth.count; ++d) {
    for (Offset h = 0; h < height.count; ++h) {
      const Lane<V>* line = x + d * depth.step + h * height.step;
      const Offset pixel = origin + d * depth.pixel_step + h * height.pixel_step;
      for (Offset w = 0; w < width.count; ++w) {
        const V tap = load<V>(line + w * width.step);
        const auto stays = (tap <= largest) | is_nan(largest);
        largest = stays ? largest : tap;
        found =
            stays ? found : splat<Bits<V>>(static_cast<std::int32_t>(pixel + w * width.pixel_step));
      }
    }
  }
  return found;
}

template <class T, int N>
void find_indices(const PoolIndexRow& given) {
  if constexpr (N > 1) {
    if (given.x_channel_step != 1 || given.channels < N) return find_indices<T, 1>(given);
  }
  const PoolIndexRow row = given;
  for (Offset i = 0; i < row.count; ++i) {
    const TapRange width = row.widths[i];
    const bool empty = row.depth.count == 0 || row.height.count == 0 || width.count == 0;
    for (Offset next = 0; next < row.channels; next += N) {
      const Offset channel = lesser(next, row.channels - N);
      Bits<T> pixels[N] = {};
      if (!empty) {
        const T* x = reinterpret_cast<const T*>(row.x) + channel * row.x_channel_step;
        store(pixels, largest_tap<Vec<T, N>>(x, row.depth, row.height, width));
      }
      for (Offset c = channel; c < channel + N; ++c) {
        row.y[i * row.y_step + c * row.y_channel_step] =
            empty ? -1 : row.base + c * row.channel_pixels + pixels[c - channel];
      }
    }
  }
}

}  // namespace

template <>
const PoolIndexKernels& kernel_table<PoolIndexKernels, CONVKIT_ISA_VARIANT>() {
  static constexpr PoolIndexKernels kTable = {find_indices<float, kLanes<float>>,
                                              find_indices<double, kLanes<double>>};
  return kTable;
}

}  // namespace convkit::detail
