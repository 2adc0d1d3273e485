// The exact product of 8-bit matrices, which quantised convolutions and dense layers end in.
//
// It is written over a dot product that adds `depth` products to each 32-bit lane. With 2, inputs
// are widened to int16 levels beforehand, and weights as they are loaded. With 4, both stay bytes.
// Sums wrap around, and nothing saturates.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/quantize.h"

namespace convkit::detail {

/// Copies windows into the rows of a matrix: `length` elements from `x[x_rows[m] + x_runs[r]]` go
/// to element `a_runs[r]` of row `m`. Each becomes its level as an int16, or `byte ^ code.flip`.
struct GatherWindows {
  const std::uint8_t* x;
  ByteCode code;
  std::byte* a;
  /// In bytes.
  Offset a_stride;
  Offset rows;
  const Offset* x_rows;
  Offset runs;
  const Offset* x_runs;
  const Offset* a_runs;
  Offset length;
};

/// `sums[m * sums_stride + n] = Σ_k a[m][k] * b[k][n]`, for `steps * depth` values of `k`. `b` is
/// `[panels, steps, panel, depth]`. The sums are written in whole vectors.
struct IntegerGemm {
  const std::byte* a;
  /// In bytes.
  Offset a_stride;
  Offset rows;
  const std::byte* b;
  Offset steps;
  Offset columns;
  std::int32_t* sums;
  Offset sums_stride;
  /// For kernels that add pairs. The vector of columns `v` also has the extra steps from
  /// `extra_starts[v]` up to `extra_starts[v + 1]`. Step `e` multiplies the four bytes of each row
  /// at `extra_offsets[e]` by vector `e` of `extra_weights`.
  const Offset* extra_starts = nullptr;
  const Offset* extra_offsets = nullptr;
  const std::int8_t* extra_weights = nullptr;
};

struct IntegerKernels {
  Offset depth;
  /// With a depth of 4: whether the bytes of `a` are int8, and not uint8.
  bool takes_signed;
  /// Whether it adds two neighbouring products in 16 bits, as AVX2 does. Two such weights must then
  /// sum to at most 128 in size, and packing moves what is more into extra steps.
  bool adds_pairs;
  /// The lanes of a vector of sums, and the rows and columns of a microtile.
  Offset lanes;
  Offset tile_rows;
  Offset panel;
  void (*gather)(const GatherWindows& job);
  /// With int8 weights.
  void (*multiply)(const IntegerGemm& gemm);
  /// With int16 weights. It is null with a depth of 4.
  void (*multiply_words)(const IntegerGemm& gemm);
  /// `sums[m * to_stride + n] -= left[m * from_stride] * right[n]`, in whole vectors.
  void (*subtract_products)(std::int32_t* sums, const RowBlock& rows, const std::int32_t* left,
                            const std::int32_t* right);
  /// The kernels of this instruction set that add pairs, or null.
  const IntegerKernels* pairs;
};

/// The same source, built with CONVKIT_BYTE_DOT and the flags that the instruction needs.
struct ByteDotKernels : IntegerKernels {
  /// Whether the build has no such instruction, so that any processor can test it.
  bool is_emulated;
};

/// Winograd's F(2×2, 3×3) on int16. Its 16 points are in row-major order. The weights are doubled
/// on each axis so that all stays whole, and the outputs are divided by 4.
struct IntegerWinogradKernels {
  /// One cache line of int16 keeps the points of a panel in different cache sets.
  static constexpr Offset kGap = 32;

  /// Transforms rows of `[4, 4, channels]` in place. `channels` is a multiple of 8.
  void (*inputs)(std::byte* a, Offset a_stride, Offset rows, Offset channels);
  /// Turns one panel, `[3, 3, size]`, into `[16, size + kGap]`.
  void (*weights)(std::int16_t* to, const std::int8_t* from, Offset size);
  /// Turns `[tiles, 16, panel]` into rows of `panel` sums. Output `i` of tile `t` goes to the row
  /// `rows[4 * t + i]`.
  void (*outputs)(std::int32_t* to, const Offset* rows, const std::int32_t* from, Offset tiles);
};

}  // namespace convkit::detail
