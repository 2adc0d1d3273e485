// The kernel that finds where each window of a maximum pool has its first largest tap.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/table.h"

namespace convkit::detail {

/// The taps of a window that lie on the input, along one axis.
struct TapRange {
  Offset count;
  /// The first tap's distance from the image's origin and the step to the next, in elements.
  Offset first;
  Offset step;
  /// The same two in pixel numbers.
  std::int32_t first_pixel;
  std::int32_t pixel_step;
};

/// One row of outputs. `y[i * y_step + c * y_channel_step]` gets `base + c * channel_pixels` plus
/// the pixel number of the first largest tap, where a NaN is the largest, or -1 if there is no tap.
struct PoolIndexRow {
  const std::byte* x;
  Offset x_channel_step;
  std::int64_t* y;
  Offset y_step;
  Offset y_channel_step;
  Offset channels;
  TapRange depth;
  TapRange height;
  /// One for each of `count` outputs.
  const TapRange* widths;
  Offset count;
  std::int64_t base;
  std::int64_t channel_pixels;
};

struct PoolIndexKernels {
  void (*float32)(const PoolIndexRow& row);
  void (*float64)(const PoolIndexRow& row);
};

}  // namespace convkit::detail
