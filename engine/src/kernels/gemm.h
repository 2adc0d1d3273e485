// The matrix product that every dense convolution, gradient and Winograd transform ends in.
#pragma once

#include <cstddef>

#include "kernels/table.h"

namespace convkit::detail {

/// `c[m][n] = start + Σ_s Σ_{k < depth} a[a_rows[m] + a_segments[s] + k * a_step]
///                                     * b[b_segments[s] + k * b_step + n]`,
/// where `c[m]` starts at `c + c_rows[m]`. Offsets and steps count elements.
///
/// In a convolution the rows are pixels and the segments are taps; a weight gradient exchanges the
/// two. Every sum is taken in the order above, whatever `rows` and `columns` are. The rows of `b`
/// and `bias` are read in whole vectors, so they must be padded to a whole vector. In each row of
/// `c`, exactly `columns` elements are touched.
struct Gemm {
  const std::byte* a = nullptr;
  const std::byte* b = nullptr;
  std::byte* c = nullptr;
  Offset rows = 0;
  const Offset* a_rows = nullptr;
  const Offset* c_rows = nullptr;
  Offset columns = 0;
  /// The distance between the panels of `b`, each of `GemmKernels::panel` columns. 0 means that `b`
  /// is not packed, and its columns are simply adjacent.
  Offset b_panel = 0;
  Offset segments = 0;
  const Offset* a_segments = nullptr;
  const Offset* b_segments = nullptr;
  /// Must be at least 1.
  Offset depth = 1;
  Offset a_step = 1;
  /// Must not be 0, unless `depth` is 1.
  Offset b_step = 0;
  /// With `accumulate`, `start` is the old value of `c`. Otherwise it is `bias[n]`, or 0 if `bias`
  /// is null.
  bool accumulate = false;
  const std::byte* bias = nullptr;
  /// Clamps the result to `[low, high]`. A NaN stays NaN.
  bool clamp = false;
  double low = 0;
  double high = 0;
  /// For packed weights that no cache holds: while a panel is multiplied, the next is fetched, and
  /// during the last one, the same part of the panel at `ahead`.
  const std::byte* ahead = nullptr;
};

struct GemmKernels {
  /// The lanes of a vector, and the rows and columns of the microtile that stays in registers.
  Offset lanes;
  Offset tile_rows;
  Offset panel;
  void (*multiply)(const Gemm& gemm);
  /// The rows of a microtile that is one vector wide.
  Offset narrow_tile_rows;
};

/// Indexed by `dtype == DType::float64`.
struct GemmTable {
  GemmKernels of[2];
};

}  // namespace convkit::detail
