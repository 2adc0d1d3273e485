#include "window/pool_indices.h"

#include <cmath>

namespace convkit::detail {
namespace {

/// The place in an image, `[D, H, W]`, of the first largest tap of the window at `out`, or -1.
Index largest_tap(const Window& window, const View& image, const Dims& out, bool column_major) {
  Index found = -1;
  double largest = 0;
  for (Index tap = 0; tap < window.taps(); ++tap) {
    Index rest = tap;
    Index offset = 0;
    Index place = 0;
    Index weight = 1;
    bool inside = true;
    for (std::size_t i = kAxes; i-- > 0 && inside;) {
      const Axis& axis = window.axes[i];
      const Index at = out[i] * axis.stride + rest % axis.kernel * axis.dilation - axis.before;
      rest /= axis.kernel;
      inside = at >= 0 && at < axis.in;
      offset += inside ? at * image.strides[i] : 0;
      place = !inside ? 0 : column_major ? place * axis.in + at : place + at * weight;
      weight *= axis.in;
    }
    if (!inside) continue;
    const double element = image.dtype == DType::float32
                               ? *reinterpret_cast<const float*>(image.at(offset))
                               : *reinterpret_cast<const double*>(image.at(offset));
    if (found < 0 || element > largest || (std::isnan(element) && !std::isnan(largest))) {
      found = place;
      largest = element;
    }
  }
  return found;
}

}  // namespace

void pool_indices(const Window& window, bool column_major, const View& x, const View& y) {
  const Index channels = y.shape[4];
  for (Index plane = 0; plane < y.shape[0] * channels; ++plane) {
    const auto image = [&](const View& view) {
      return view.sliced(0, plane / channels, 1).sliced(4, plane % channels, 1).permuted({1, 2, 3});
    };
    const View from = image(x);
    const View to = image(y);
    for (Index i = 0; i < window.out_pixels(); ++i) {
      const Dims out = {i / to.shape[2] / to.shape[1], i / to.shape[2] % to.shape[1],
                        i % to.shape[2]};
      const Index place = largest_tap(window, from, out, column_major);
      const Index offset = out[0] * to.strides[0] + out[1] * to.strides[1] + out[2] * to.strides[2];
      *reinterpret_cast<Index*>(to.at(offset)) =
          place < 0 ? -1 : plane * window.in_pixels() + place;
    }
  }
}

}  // namespace convkit::detail
