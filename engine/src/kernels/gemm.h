// The matrix product that every dense convolution, gradient and Winograd transform ends in.
#pragma once

#include <cstddef>

#include "kernels/table.h"

namespace convkit::detail {

/// `c[m][n] = start + Σ_s Σ_{k < depth} a[a_rows[m] + a_segments[s] + k * a_step]
///                                     * b[b_segments[s] + k * b_step + n]`,
/// where `c[m]` starts at `c + c_rows[m]`. Offsets and steps count elements.
///
/// Rows are pixels and segments are taps in a convolution, and the other way round in a weight
/// gradient. Every sum is taken in the order above, whatever `rows` and `columns` are.
/// Rows of `b` and `bias` are read in whole vectors, so they are padded to one; of `c`, exactly
/// `columns` elements a row are touched.
struct Gemm {
  const std::byte* a = nullptr;
  const std::byte* b = nullptr;
  std::byte* c = nullptr;
  Offset rows = 0;
  const Offset* a_rows = nullptr;
  const Offset* c_rows = nullptr;
  Offset columns = 0;
  /// From one panel of `b`, `GemmKernels::panel` columns, to the next. 0 means that they are
  /// adjacent.
  Offset b_panel = 0;
  Offset segments = 0;
  const Offset* a_segments = nullptr;
  const Offset* b_segments = nullptr;
  /// At least 1.
  Offset depth = 1;
  Offset a_step = 1;
  /// Not 0, unless `depth` is 1.
  Offset b_step = 0;
  /// `start` is `c`'s old value with `accumulate`, else `bias[n]`, or 0 where that is null.
  bool accumulate = false;
  const std::byte* bias = nullptr;
  /// Holds the result to `[low, high]`, and keeps a NaN.
  bool clamp = false;
  double low = 0;
  double high = 0;
};

struct GemmKernels {
  /// The lanes of a vector, and the rows and columns of the tile that stays in registers.
  Offset lanes;
  Offset tile_rows;
  Offset panel;
  void (*multiply)(const Gemm& gemm);
  /// The rows of a tile that is one vector wide.
  Offset narrow_tile_rows;
};

/// `engine.kernels<GemmTable>().of[dtype == DType::float64]`.
struct GemmTable {
  GemmKernels of[2];
};

}  // namespace convkit::detail
