#include "math/top_k.h"

#include <algorithm>

#include "core/axes.h"
#include "core/engine.h"
#include "kernels/selection.h"
#include "math/indexing.h"
#include "math/staging_buffer.h"

namespace convkit::detail {

Index sort_capacity(Index wanted, Index count) {
  // A short list takes each candidate at once, which tightens the bound soonest.
  return std::min(count, wanted <= 16 ? wanted + 1 : 2 * wanted + 8);
}

void top_k(Engine& engine, const View& values, const View& indices, const View& x, std::size_t axis,
           bool largest) {
  if (indices.size() == 0) return;
  const Index count = x.shape[axis];
  const Index wanted = indices.shape[axis];
  const Index rows = x.size() / count;
  Dims axis_last = without_axes(identity_axes(x.rank()), 1U << axis);
  axis_last.push_back(static_cast<Index>(axis));
  const DType dtype = is_float(x.dtype) ? compute_type(x.dtype) : DType::int64;
  const StagingBuffer input(engine, StagingBuffer::Use::read, x.permuted(axis_last), dtype,
                            {rows, count}, StagingBuffer::Strides::adjacent_last);
  const StagingBuffer output(engine, StagingBuffer::Use::write, indices.permuted(axis_last),
                             DType::int64, {rows, wanted}, StagingBuffer::Strides::adjacent_last);
  const auto& kernels = engine.kernels<SelectionKernels>();
  const auto sort = dtype == DType::float32   ? kernels.sort_float32
                    : dtype == DType::float64 ? kernels.sort_float64
                                              : kernels.sort_int64;
  const Index capacity = sort_capacity(wanted, count);
  const Index rows_a_task = ceil_div(4096, count);
  const double cycles = static_cast<double>(rows) * static_cast<double>(count + 50 * capacity);
  engine.parallel(
      ceil_div(rows, rows_a_task), engine.threads_for(cycles),
      checked_mul(capacity, 2 * sizeof(SortEntry)), [&](Index task, std::byte* scratch) {
        auto* entries = reinterpret_cast<SortEntry*>(scratch);
        const Index end = std::min(rows, (task + 1) * rows_a_task);
        for (Index row = task * rows_a_task; row < end; ++row) {
          sort({input.view().at(row * input.view().strides[0]), static_cast<Offset>(count),
                static_cast<Offset>(wanted), largest, nullptr, entries,
                static_cast<Offset>(capacity)});
          auto* found = reinterpret_cast<Index*>(output.view().at(row * output.view().strides[0]));
          for (Offset i = 0; i < wanted; ++i) found[i] = entries[i].index;
        }
      });
  output.commit();
  gather(engine, {Indexing::Kind::elements, axis}, values, x, indices);
}

}  // namespace convkit::detail
