#include "math/unique.h"

#include <cmath>
#include <cstring>

#include "core/axes.h"
#include "core/copy.h"
#include "core/engine.h"
#include "core/tensor_state.h"
#include "kernels/selection.h"
#include "math/staging_buffer.h"

namespace convkit::detail {
namespace {

Index* entries_of(const Tensor& vector) { return reinterpret_cast<Index*>(view_of(vector).data); }

/// Fills `order` with the rows of `matrix` in lexicographic order, by one stable sort for each
/// column from the last to the first. The matrix is row-major, and float64 or int64.
void sort_rows(Engine& engine, Index* order, const View& matrix) {
  const auto rows = static_cast<Offset>(matrix.shape[0]);
  const Temporary sort_memory(engine, checked_mul(rows, 2 * sizeof(SortEntry)));
  const Scratch column(engine, DType::int64, {rows});
  auto* entries = reinterpret_cast<SortEntry*>(sort_memory.data());
  auto* cells = column.as<Index>();
  const auto& kernels = engine.kernels<SelectionKernels>();
  const auto sort = matrix.dtype == DType::int64 ? kernels.sort_int64 : kernels.sort_float64;
  for (Offset i = 0; i < rows; ++i) order[i] = i;
  for (Index c = matrix.shape[1]; rows > 1 && c-- > 0;) {
    for (Offset i = 0; i < rows; ++i) {
      std::memcpy(cells + i, matrix.data + (order[i] * matrix.shape[1] + c) * 8, 8);
    }
    sort({column.view().data, rows, rows, false, nullptr, entries, rows});
    for (Offset i = 0; i < rows; ++i) cells[i] = order[entries[i].index];
    std::memcpy(order, cells, static_cast<std::size_t>(rows) * sizeof(Index));
  }
}

bool rows_equal(const View& matrix, Index a, Index b) {
  const Index columns = matrix.shape[1];
  const auto* integers = reinterpret_cast<const Index*>(matrix.data);
  const auto* reals = reinterpret_cast<const double*>(matrix.data);
  for (Index i = a * columns, j = b * columns; i < (a + 1) * columns; ++i, ++j) {
    const bool equal = matrix.dtype == DType::int64
                           ? integers[i] == integers[j]
                           : reals[i] == reals[j] || (std::isnan(reals[i]) && std::isnan(reals[j]));
    if (!equal) return false;
  }
  return true;
}

}  // namespace

UniqueSlices find_unique(Engine& engine, const View& x, std::size_t axis, bool sorted) {
  const Index rows = x.shape[axis];
  const View slices = x.permuted(
      joined({static_cast<Index>(axis)}, without_axes(identity_axes(x.rank()), 1U << axis)));
  const Scratch wide(engine, is_float(x.dtype) ? DType::float64 : DType::int64, slices.shape);
  copy(engine, wide.view(), slices);
  const View matrix = View::dense(wide.view().data, wide.view().dtype,
                                  {rows, product(slices.shape, 1, slices.rank())});
  const Scratch order_memory(engine, DType::int64, {rows});
  auto* order = order_memory.as<Index>();
  sort_rows(engine, order, matrix);

  // `inverse` starts as each row's first occurrence, which the stable sort put first in its group.
  UniqueSlices result = {.inverse = allocate({rows}, DType::int64)};
  Index* inverse = entries_of(result.inverse);
  Index groups = 0;
  for (Index i = 0; i < rows; ++i) {
    const bool repeats = i > 0 && rows_equal(matrix, order[i - 1], order[i]);
    inverse[order[i]] = repeats ? inverse[order[i - 1]] : order[i];
    groups += repeats ? 0 : 1;
  }
  result.first = allocate({groups}, DType::int64);
  result.counts = allocate({groups}, DType::int64);
  Index* first = entries_of(result.first);
  Index* counts = entries_of(result.counts);
  // In either order, a group's first occurrence is met, and numbered, before its repeats.
  for (Index i = 0, next = 0; i < rows; ++i) {
    const Index row = sorted ? order[i] : i;
    if (inverse[row] == row) {
      first[next] = row;
      counts[next] = 1;
      inverse[row] = next++;
    } else {
      inverse[row] = inverse[inverse[row]];
      ++counts[inverse[row]];
    }
  }
  return result;
}

}  // namespace convkit::detail
