#include "window/pool_indices.h"

#include <algorithm>

#include "core/engine.h"
#include "kernels/pool_indices.h"

namespace convkit::detail {
namespace {

/// The taps of output `out`. Along the axis, pixels lie `stride` elements and `pixels` numbers
/// apart.
TapRange taps_on_input(const Axis& axis, Index out, Index stride, Index pixels) {
  const Index start = out * axis.stride - axis.before;
  const Index first = std::max<Index>(0, ceil_div(-start, axis.dilation));
  const Index count = std::min(axis.kernel, ceil_div(axis.in - start, axis.dilation)) - first;
  if (count <= 0) return {};
  const Index at = start + first * axis.dilation;
  const Index step = count > 1 ? axis.dilation : 0;
  return {static_cast<Offset>(count), static_cast<Offset>(at * stride),
          static_cast<Offset>(step * stride), static_cast<std::int32_t>(at * pixels),
          static_cast<std::int32_t>(step * pixels)};
}

}  // namespace

void pool_indices(Engine& engine, const Window& window, bool column_major, const View& x,
                  const View& y) {
  if (y.size() == 0) return;
  if (window.in_pixels() > kMaxExtent) {
    fail(ErrorCode::unsupported, "a pool with indices takes at most {} pixels an image, got {}",
         {kMaxExtent, window.in_pixels()});
  }
  const auto taps = [&](std::size_t axis, Index out) {
    Index pixels = 1;
    for (std::size_t other = 0; other < kAxes; ++other) {
      if (column_major ? other < axis : other > axis) pixels *= window.axes[other].in;
    }
    return taps_on_input(window.axes[axis], out, x.strides[axis + 1], pixels);
  };
  const Index width = y.shape[3];
  const Index channels = y.shape[4];
  const Temporary memory(engine, checked_mul(width, sizeof(TapRange)));
  auto* widths = reinterpret_cast<TapRange*>(memory.data());
  for (Index i = 0; i < width; ++i) widths[i] = taps(2, i);

  const auto& kernels = engine.kernels<PoolIndexKernels>();
  const auto find = x.dtype == DType::float64 ? kernels.float64 : kernels.float32;
  const double cycles = static_cast<double>(width * channels) * static_cast<double>(window.taps());
  engine.parallel_ranges(y.size() / width / channels, cycles, [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) {
      const Index h = row % y.shape[2];
      const Index d = row / y.shape[2] % y.shape[1];
      const Index n = row / y.shape[2] / y.shape[1];
      std::byte* to = y.at(n * y.strides[0] + d * y.strides[1] + h * y.strides[2]);
      find({x.at(n * x.strides[0]), static_cast<Offset>(x.strides[4]), reinterpret_cast<Index*>(to),
            static_cast<Offset>(y.strides[3]), static_cast<Offset>(y.strides[4]),
            static_cast<Offset>(channels), taps(0, d), taps(1, h), widths,
            static_cast<Offset>(width), n * channels * window.in_pixels(), window.in_pixels()});
    }
  });
}

}  // namespace convkit::detail
