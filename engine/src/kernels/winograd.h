// Winograd's transforms along one axis.
//
// An axis has 4, 6 or 8 points: 0, pairs ±p, and infinity. With `points` inputs and `r` taps it
// gives `points + 1 - r` outputs. An axis of 1 point is copied.
#pragma once

#include <cstddef>

#include "kernels/copy.h"
#include "kernels/table.h"

namespace convkit::detail {

/// The positive points for 4, 6 and 8. Reciprocal pairs near 1 keep the rounding error least.
inline constexpr double kWinogradPairs[3][3] = {{1}, {0.625, 1.6}, {1, 0.5, 2}};

/// `outer.count` × `inner.count` transforms, each on `width` adjacent elements. The two sides do
/// not overlap, and nothing else of either is touched. Strides count elements.
struct Transforms {
  const std::byte* from = nullptr;
  std::byte* to = nullptr;
  /// Between the values of one transform.
  Offset from_step = 0;
  Offset to_step = 0;
  /// Of the `pixels` on the image's side only `[begin, end)` exist, and its pointer is at `begin`.
  /// The others read as 0, and are not written.
  Offset pixels = 0;
  Offset begin = 0;
  Offset end = 0;
  Line outer = {1, 0, 0};
  Line inner = {1, 0, 0};
  Offset width = 0;
  /// If set, outputs get these `width` elements added, and are held to `[low, high]`.
  const std::byte* bias = nullptr;
  double low = 0;
  double high = 0;
};

struct WinogradKernels {
  /// Indexed by `points / 2`.
  void (*to_points[5])(const Transforms& job);
  void (*from_points[5])(const Transforms& job);
  /// The adjoint of `from_points`, which takes a gradient to the points; float32 alone.
  void (*gradient_to_points[5])(const Transforms& job);
};

/// Indexed by `dtype == DType::float64`.
struct WinogradTable {
  WinogradKernels of[2];
};

}  // namespace convkit::detail
