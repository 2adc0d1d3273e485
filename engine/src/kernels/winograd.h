// Winograd's transforms along one axis.
//
// An axis has 4, 6 or 8 points: 0, pairs ±p, and infinity. With `points` inputs and `r` taps it
// gives `points + 1 - r` outputs. An axis of 1 point is copied.
#pragma once

#include <cstddef>

#include "kernels/copy.h"
#include "kernels/table.h"

namespace convkit::detail {

/// The positive points of the 4-, 6- and 8-point transforms. Reciprocal pairs near 1 give the
/// smallest rounding error.
inline constexpr double kWinogradPairs[3][3] = {{1}, {0.625, 1.6}, {1, 0.5, 2}};

/// `outer.count` × `inner.count` transforms, each on `width` adjacent elements. Source and
/// destination must not overlap, and no other element of either is touched. Strides count elements.
struct Transforms {
  const std::byte* from = nullptr;
  std::byte* to = nullptr;
  /// The distance between the values of one transform.
  Offset from_step = 0;
  Offset to_step = 0;
  /// The transform covers `pixels` pixels, but only `[begin, end)` are inside the image, and the
  /// image's pointer points at `begin`. The other pixels are read as 0 and are not written.
  Offset pixels = 0;
  Offset begin = 0;
  Offset end = 0;
  Line outer = {1, 0, 0};
  Line inner = {1, 0, 0};
  Offset width = 0;
  /// If this is set, its `width` elements are added to the outputs, which are then clamped to
  /// `[low, high]`.
  const std::byte* bias = nullptr;
  double low = 0;
  double high = 0;
  /// If this is set, `to_points` raises it to the largest magnitude that it reads, or to NaN.
  double* peak = nullptr;
};

struct WinogradKernels {
  /// Indexed by `points / 2`.
  void (*to_points[5])(const Transforms& job);
  void (*from_points[5])(const Transforms& job);
  /// The adjoint of `from_points`, which transforms a gradient to the points. Only float32 has it.
  void (*gradient_to_points[5])(const Transforms& job);
};

/// Indexed by `dtype == DType::float64`.
struct WinogradTable {
  WinogradKernels of[2];
};

}  // namespace convkit::detail
