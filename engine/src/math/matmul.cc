// A task owns a block of the result. It packs one panel of `b` at a time, which stays in the
// first-level cache while the block's rows pass over it.
#include "math/matmul.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/copy.h"
#include "core/engine.h"
#include "kernels/gemm.h"
#include "kernels/map.h"
#include "math/reduce_axis.h"
#include "math/staging_buffer.h"

namespace convkit::detail {
namespace {

constexpr Index kBlockRows = 240;
constexpr Index kBlockColumns = 64;
constexpr Index kBlockDepth = 256;
/// Past this depth each stretch is summed apart, which keeps the error of a long sum small.
constexpr Index kLongSum = 8 * kBlockDepth;
constexpr Index kPanelBytes = kBlockDepth * 256;
constexpr Index kScratchBytes = kPanelBytes + kBlockRows * 256;

/// `y = a × b` for one block. `y` and `a` have the compute type, and `y` adjacent columns.
void multiply_block(const Engine& engine, const View& y, const View& a, const View& b,
                    std::byte* scratch) {
  const bool wide = y.dtype == DType::float64;
  const GemmKernels& kernels = engine.kernels<GemmTable>().of[wide ? 1 : 0];
  const auto rows = static_cast<Offset>(y.shape[0]);
  const auto y_stride = static_cast<Offset>(y.strides[0]);
  const Index depth = a.shape[1];
  std::array<std::array<Offset, kBlockRows>, 3> tables;
  auto& [a_rows, y_rows, apart_rows] = tables;
  for (std::size_t row = 0; row < static_cast<std::size_t>(rows); ++row) {
    a_rows[row] = static_cast<Offset>(row) * static_cast<Offset>(a.strides[0]);
    y_rows[row] = static_cast<Offset>(row) * y_stride;
    apart_rows[row] = static_cast<Offset>(row) * kernels.panel;
  }
  const Offset origin = 0;
  Gemm gemm = {.rows = rows,
               .a_rows = a_rows.data(),
               .segments = 1,
               .a_segments = &origin,
               .b_segments = &origin,
               .a_step = static_cast<Offset>(a.strides[1])};
  for (Index k = 0; k < depth; k += kBlockDepth) {
    gemm.a = a.at(k * a.strides[1]);
    gemm.depth = static_cast<Offset>(std::min(kBlockDepth, depth - k));
    for (Index n = 0; n < y.shape[1]; n += kernels.panel) {
      gemm.columns = static_cast<Offset>(std::min<Index>(kernels.panel, y.shape[1] - n));
      const View panel = b.sliced(0, k, gemm.depth).sliced(1, n, gemm.columns);
      const bool whole = gemm.columns % kernels.lanes == 0;
      const bool in_place = whole && b.dtype == y.dtype && b.strides[1] == 1 && b.strides[0] != 0 &&
                            (rows <= 2 * kernels.tile_rows || b.strides[0] <= kBlockColumns);
      gemm.b = in_place ? panel.data : scratch;
      gemm.b_step = in_place ? static_cast<Offset>(b.strides[0]) : kernels.panel;
      if (!whole) {
        std::memset(scratch, 0,
                    static_cast<std::size_t>(gemm.depth * kernels.panel) * (wide ? 8 : 4));
      }
      if (!in_place) copy_here(engine, {scratch, y.dtype, panel.shape, {kernels.panel, 1}}, panel);

      const bool apart = k > 0 && depth > kLongSum;
      gemm.c = apart ? scratch + kPanelBytes : y.at(n);
      gemm.c_rows = apart ? apart_rows.data() : y_rows.data();
      gemm.accumulate = k > 0 && !apart;
      kernels.multiply(gemm);
      if (!apart) continue;
      const MapSource total = {y.at(n), y_stride, false};
      const auto& map = engine.kernels<MapKernels>();
      (wide ? map.float64 : map.float32)(
          ElementOp::add,
          {y.at(n), y_stride, rows, gemm.columns, {total, {gemm.c, kernels.panel, false}, total}});
    }
  }
}

/// Multiplies a stack of small matrices along the last leading axis, with one kernel call each.
/// Returns false, having done nothing, unless all three views can be used in place.
bool multiply_stack(Engine& engine, const View& y, const View& a, const View& b) {
  constexpr Index kLargest = 32;
  const std::size_t rank = y.rank();
  if (rank < 3) return false;
  const Index length = y.shape[rank - 3];
  const Index rows = y.shape[rank - 2];
  const Index columns = y.shape.back();
  const Index depth = a.shape.back();
  // The kernel reads whole vectors of `b`, for which only the engine's own memory has room.
  if (std::max({rows, columns, depth}) > kLargest || b.dtype != y.dtype || b.foreign ||
      b.strides.back() != 1 || b.strides[b.rank() - 2] == 0) {
    return false;
  }
  std::array<Offset, kLargest> a_rows = {};
  std::array<Offset, kLargest> y_rows = {};
  for (std::size_t row = 0; row < static_cast<std::size_t>(rows); ++row) {
    a_rows[row] = static_cast<Offset>(static_cast<Index>(row) * a.strides[a.rank() - 2]);
    y_rows[row] = static_cast<Offset>(static_cast<Index>(row) * y.strides[rank - 2]);
  }
  const auto bytes_to_next = [](const View& view) -> Index {
    const std::size_t axis = view.rank() - 3;
    return view.rank() < 3 || view.shape[axis] == 1 ? 0
                                                    : view.strides[axis] * element_size(view.dtype);
  };
  const Index a_next = bytes_to_next(a);
  const Index b_next = bytes_to_next(b);
  const Index y_next = bytes_to_next(y);
  const Offset origin = 0;
  const auto multiply = engine.kernels<GemmTable>().of[y.dtype == DType::float64 ? 1 : 0].multiply;
  const auto cycles = static_cast<double>(rows * columns * depth) / 8 + 80;
  engine.parallel_ranges(y.size() / rows / columns, cycles, [&](Index begin, Index end) {
    Gemm gemm = {.rows = static_cast<Offset>(rows),
                 .a_rows = a_rows.data(),
                 .c_rows = y_rows.data(),
                 .columns = static_cast<Offset>(columns),
                 .segments = 1,
                 .a_segments = &origin,
                 .b_segments = &origin,
                 .depth = static_cast<Offset>(depth),
                 .a_step = static_cast<Offset>(a.strides.back()),
                 .b_step = static_cast<Offset>(b.strides[b.rank() - 2])};
    for (Index index = begin; index < end; ++index) {
      const bool starts = index == begin || index % length == 0;
      gemm.a = starts ? matrix_at(a, y.shape, index).data : gemm.a + a_next;
      gemm.b = starts ? matrix_at(b, y.shape, index).data : gemm.b + b_next;
      gemm.c = starts ? matrix_at(y, y.shape, index).data : gemm.c + y_next;
      multiply(gemm);
    }
  });
  return true;
}

/// Multiplies rows by one vector, with the lanes along the sums. Returns false, having done
/// nothing, unless `b` is one long column and `a` can be read in place.
bool multiply_by_vector(Engine& engine, const View& y, const View& a, const View& b) {
  const Index depth = a.shape.back();
  const std::optional<View> rows = a.reshaped({a.size() / depth, depth, 1});
  if (y.shape.back() != 1 || b.size() != depth || depth < 32 || !rows || rows->strides[1] != 1)
    return false;
  const StagingBuffer vector(engine, StagingBuffer::Use::read, b, a.dtype, {1, depth},
                             StagingBuffer::Strides::adjacent_last);
  const Scratch sums(engine, DType::float64, y.shape);
  const Scratch unused(engine, DType::float64, y.shape);
  reduce_middle_axis(
      engine, *rows, vector.view().permuted({0, 1, -1}).broadcast(rows->shape),
      {.op = ReduceOp::products, .results = {unused.as<double>(), sums.as<double>()}});
  copy(engine, y, sums.view());
  return true;
}

/// Sums of 32-bit and 64-bit integers outgrow float64. These are exact, and wrap around.
void multiply_integers(Engine& engine, const View& y, const View& a, const View& b) {
  using Use = StagingBuffer::Use;
  constexpr auto kAdjacent = StagingBuffer::Strides::adjacent_last;
  const StagingBuffer left(engine, Use::read, a, DType::int64, a.shape, kAdjacent);
  const StagingBuffer right(engine, Use::read, b, DType::int64, b.shape, kAdjacent);
  const Scratch sums(engine, DType::int64, y.shape);
  const Index rows = y.shape[y.rank() - 2];
  const Index columns = y.shape.back();
  const Index depth = a.shape.back();
  const auto row_of = [](const View& matrix, Index row) {
    return reinterpret_cast<const std::uint64_t*>(matrix.at(row * matrix.strides[0]));
  };
  const double cycles = static_cast<double>(columns) * static_cast<double>(depth) + 50;
  engine.parallel_ranges(y.size() / columns, cycles, [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) {
      const std::uint64_t* factors =
          row_of(matrix_at(left.view(), y.shape, row / rows), row % rows);
      const View matrix = matrix_at(right.view(), y.shape, row / rows);
      std::uint64_t* totals = sums.as<std::uint64_t>() + row * columns;
      std::fill_n(totals, columns, 0);
      for (Index k = 0; k < depth; ++k) {
        const std::uint64_t factor = factors[k];
        const std::uint64_t* terms = row_of(matrix, k);
        for (Index n = 0; n < columns; ++n) totals[n] += factor * terms[n];
      }
    }
  });
  copy_wrapping(engine, y, sums.view());
}

}  // namespace

View matrix_at(const View& view, const Shape& result, Index index) {
  Index offset = 0;
  for (std::size_t back = 3; back <= view.rank(); ++back) {
    const Index size = result[result.size() - back];
    if (view.shape[view.rank() - back] > 1)
      offset += index % size * view.strides[view.rank() - back];
    index /= size;
  }
  const auto last = static_cast<Index>(view.rank()) - 1;
  View matrix = view.permuted({last - 1, last});
  matrix.data = view.at(offset);
  return matrix;
}

void multiply_matrices(Engine& engine, const View& y, const View& a, const View& b) {
  if (y.size() == 0) return;
  if (a.shape.back() == 0) return fill(engine, y, 0);
  if (y.dtype == DType::int32 || y.dtype == DType::int64) return multiply_integers(engine, y, a, b);
  const DType dtype = summing_type(y.dtype);
  const StagingBuffer left(engine, StagingBuffer::Use::read, a, dtype, a.shape,
                           StagingBuffer::Strides::any);
  if (is_float(y.dtype) && multiply_by_vector(engine, y, left.view(), b)) return;
  const StagingBuffer result(engine, StagingBuffer::Use::write, y, dtype, y.shape,
                             StagingBuffer::Strides::adjacent_last);
  if (multiply_stack(engine, result.view(), left.view(), b)) return result.commit();
  const Index rows = y.shape[y.rank() - 2];
  const Index columns = y.shape.back();
  const Index row_blocks = ceil_div(rows, kBlockRows);
  const Index blocks = row_blocks * ceil_div(columns, kBlockColumns);
  const double cycles = static_cast<double>(y.size()) * static_cast<double>(a.shape.back()) / 8;
  engine.parallel(y.size() / rows / columns * blocks, engine.threads_for(cycles), kScratchBytes,
                  [&](Index task, std::byte* scratch) {
                    const Index row = task % row_blocks * kBlockRows;
                    const Index column = task % blocks / row_blocks * kBlockColumns;
                    const Index height = std::min(kBlockRows, rows - row);
                    const Index width = std::min(kBlockColumns, columns - column);
                    const auto matrix = [&](const View& view) {
                      return matrix_at(view, y.shape, task / blocks);
                    };
                    multiply_block(
                        engine,
                        matrix(result.view()).sliced(0, row, height).sliced(1, column, width),
                        matrix(left.view()).sliced(0, row, height),
                        matrix(b).sliced(1, column, width), scratch);
                  });
  result.commit();
}

}  // namespace convkit::detail
