#include "conv/product.h"

#include <algorithm>

namespace convkit::detail {

const GemmKernels& gemm_kernels(const Engine& engine, DType dtype) {
  return engine.kernels<GemmTable>().of[dtype == DType::float64 ? 1 : 0];
}

void multiply_offsets(Gemm gemm, DType dtype, KernelOffsets grids, Offset rows_at_once,
                      Lists& lists, FunctionRef<void(const Gemm&)> multiply) {
  // A long sum is split into parts of at most this many terms. That keeps the weight panel in the
  // L2 cache and limits the rounding error.
  constexpr Offset kTerms = 1536;
  coalesce(grids.in_rows, grids.out_rows);
  const Offset rows = grids.in_rows.size();
  const bool empty = grids.in_taps.size() == 0;
  const Offset depth = empty ? 1 : grids.in_taps.count[3];
  const OffsetGrid a_segments = grids.in_taps.without(3);
  const OffsetGrid b_segments = grids.weight_taps.without(3);
  const Offset segments = empty ? 0 : a_segments.size();
  const Offset segments_at_once = depth * segments <= kListLength
                                      ? kListLength
                                      : std::clamp<Offset>(kTerms / depth, 1, kListLength);
  gemm.a_step = grids.in_taps.step[3];
  gemm.b_step = grids.weight_taps.step[3];
  gemm.a_rows = lists.in_rows.data();
  gemm.c_rows = lists.out_rows.data();
  gemm.a_segments = lists.in_taps.data();
  gemm.b_segments = lists.weight_taps.data();
  // Evenly spaced rows are listed once, and each call moves the pointers instead.
  const bool is_even = rows == grids.in_rows.count[3];
  if (is_even) {
    grids.in_rows.list(0, std::min(rows, rows_at_once), lists.in_rows.data());
    grids.out_rows.list(0, std::min(rows, rows_at_once), lists.out_rows.data());
  }
  const Offset size = dtype == DType::float64 ? 8 : 4;
  const std::byte* const a = gemm.a;
  std::byte* const c = gemm.c;
  const bool clamp = gemm.clamp;
  for (Offset segment = 0; segment == 0 || segment < segments; segment += segments_at_once) {
    gemm.segments = std::min(segments - segment, segments_at_once);
    for (Offset k = 0; k < depth; k += kTerms) {
      gemm.depth = std::min(depth - k, kTerms);
      gemm.clamp = clamp && segment + gemm.segments == segments && k + gemm.depth == depth;
      OffsetGrid{a_segments.first + k * gemm.a_step, a_segments.count, a_segments.step}.list(
          segment, gemm.segments, lists.in_taps.data());
      OffsetGrid{b_segments.first + k * gemm.b_step, b_segments.count, b_segments.step}.list(
          segment, gemm.segments, lists.weight_taps.data());
      for (Offset row = 0; row < rows; row += gemm.rows) {
        // The last two calls share the remaining rows equally, so that neither is tiny.
        const Offset left = rows - row;
        gemm.rows = left <= rows_at_once ? left : std::min(rows_at_once, (left + 1) / 2);
        if (is_even) {
          gemm.a = a + row * grids.in_rows.step[3] * size;
          gemm.c = c + row * grids.out_rows.step[3] * size;
        } else {
          grids.in_rows.list(row, gemm.rows, lists.in_rows.data());
          grids.out_rows.list(row, gemm.rows, lists.out_rows.data());
        }
        multiply(gemm);
      }
      gemm.accumulate = true;
    }
  }
}

}  // namespace convkit::detail
