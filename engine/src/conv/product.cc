#include "conv/product.h"

#include <algorithm>

namespace convkit::detail {

const GemmKernels& gemm_kernels(const Engine& engine, DType dtype) {
  return engine.kernels<GemmTable>().of[dtype == DType::float64 ? 1 : 0];
}

void multiply_lattices(Gemm gemm, Lattices lattices, Offset rows_at_once, Lists& lists,
                       FunctionRef<void(const Gemm&)> multiply) {
  // Parts of at most this many terms keep a panel in the L2 cache and the rounding error small.
  constexpr Offset kTerms = 1536;
  coalesce(lattices.in_rows, lattices.out_rows);
  const Offset rows = lattices.in_rows.size();
  const bool empty = lattices.in_taps.size() == 0;
  const Offset depth = empty ? 1 : lattices.in_taps.count[3];
  const Lattice a_segments = lattices.in_taps.without(3);
  const Lattice b_segments = lattices.weight_taps.without(3);
  const Offset segments = empty ? 0 : a_segments.size();
  const Offset segments_at_once = depth * segments <= kListLength
                                      ? kListLength
                                      : std::clamp<Offset>(kTerms / depth, 1, kListLength);
  gemm.a_step = lattices.in_taps.step[3];
  gemm.b_step = lattices.weight_taps.step[3];
  gemm.a_rows = lists.in_rows.data();
  gemm.c_rows = lists.out_rows.data();
  gemm.a_segments = lists.in_taps.data();
  gemm.b_segments = lists.weight_taps.data();
  const bool clamp = gemm.clamp;
  for (Offset segment = 0; segment == 0 || segment < segments; segment += segments_at_once) {
    gemm.segments = std::min(segments - segment, segments_at_once);
    for (Offset k = 0; k < depth; k += kTerms) {
      gemm.depth = std::min(depth - k, kTerms);
      gemm.clamp = clamp && segment + gemm.segments == segments && k + gemm.depth == depth;
      Lattice{a_segments.first + k * gemm.a_step, a_segments.count, a_segments.step}.list(
          segment, gemm.segments, lists.in_taps.data());
      Lattice{b_segments.first + k * gemm.b_step, b_segments.count, b_segments.step}.list(
          segment, gemm.segments, lists.weight_taps.data());
      for (Offset row = 0; row < rows; row += gemm.rows) {
        // The last two parts share what is left, so that neither is tiny.
        const Offset left = rows - row;
        gemm.rows = left <= rows_at_once ? left : std::min(rows_at_once, (left + 1) / 2);
        lattices.in_rows.list(row, gemm.rows, lists.in_rows.data());
        lattices.out_rows.list(row, gemm.rows, lists.out_rows.data());
        multiply(gemm);
      }
      gemm.accumulate = true;
    }
  }
}

}  // namespace convkit::detail
