// Softmax, argmax and argmin. They copy a few whole lines into a tile, whose rows are the lines
// where those are long and adjacent in memory. Otherwise its columns are, so that short lines fill
// the lanes.
#include <algorithm>
#include <cmath>

#include "core/axes.h"
#include "core/copy.h"
#include "core/engine.h"
#include "kernels/attention.h"
#include "kernels/map.h"
#include "math/map.h"
#include "math/reduce.h"
#include "math/reduce_axis.h"
#include "math/staging_buffer.h"

namespace convkit::detail {
namespace {

class LineBlock {
 public:
  static Index bytes(Index length, Index lines) {
    return 2 * round_up(checked_mul(length + 15, 8 * lines), kCacheLine) + 2 * kLineBytes;
  }

  /// `source` is `[length, lines]`.
  LineBlock(const Engine& engine, const View& source, DType dtype, bool by_rows, std::byte* scratch)
      : engine_(engine),
        source_(source),
        by_rows_(by_rows),
        results_(View::dense(scratch, DType::float64, {1, source.shape[1]})),
        per_line_(View::dense(scratch + kLineBytes, dtype, results_.shape)),
        values_(View::dense(scratch + 2 * kLineBytes, dtype, source.shape)),
        rows_(static_cast<Offset>(source.shape[by_rows ? 1 : 0])),
        columns_(static_cast<Offset>(source.shape[by_rows ? 0 : 1])),
        stride_(by_rows ? static_cast<Offset>(round_up(columns_, 16)) : columns_),
        spare_(values_.data + round_up(rows_ * stride_ * element_size(dtype), kCacheLine)) {
    if (by_rows) values_.strides = {1, stride_};
  }

  void softmax(const View& result, bool log) const {
    if (by_rows_ && values_.dtype == DType::float32) return softmax_of_rows(result, log);
    copy_here(engine_, values_, source_);
    reduce_lines(ReduceOp::max, values_.data);
    apply(ElementOp::sub, values_.data);
    std::byte* exponentials = log ? spare_ : values_.data;
    apply(ElementOp::exp, exponentials);
    reduce_lines(ReduceOp::sum, exponentials);
    const auto lines = static_cast<Offset>(per_line_.size());
    const MapSource sums = {per_line_.data, lines, false};
    run(log ? ElementOp::log : ElementOp::reciprocal,
        {per_line_.data, lines, 1, lines, {sums, sums, sums}});
    apply(log ? ElementOp::sub : ElementOp::mul, values_.data);
    copy_here(engine_, result, values_);
  }

  void arg_extreme(const View& result, bool smallest, bool reversed) const {
    copy_here(engine_, values_, source_);
    if (smallest) apply(ElementOp::neg, values_.data);
    reduce_lines(ReduceOp::max, values_.data);
    auto* indices = reinterpret_cast<double*>(results_.data);
    if (by_rows_) {
      for (Offset row = 0; row < rows_; ++row) indices[row] = find_in_row(row, indices[row]);
    } else {
      reduce_kernels(engine_, values_.dtype)
          .find_in_columns(per_line_.data, values_.data, per_line_.data, rows_, columns_);
      copy_here(engine_, results_, per_line_);
    }
    for (Index i = 0; reversed && i < results_.shape[1]; ++i) {
      indices[i] = static_cast<double>(values_.shape[0] - 1) - indices[i];
    }
    copy_here(engine_, result, results_);
  }

 private:
  static constexpr Index kLineBytes = 8 * kReduceColumns;

  /// Only a side that is not made of float32 rows passes through the tile.
  void softmax_of_rows(const View& result, bool log) const {
    const auto rows_of = [&](const View& side) -> const View& {
      return side.dtype == DType::float32 && side.strides[0] == 1 ? side : values_;
    };
    const View& from = rows_of(source_);
    const View& to = rows_of(result);
    if (&from == &values_) copy_here(engine_, values_, source_);
    engine_.kernels<AttentionKernels>().softmax_rows(
        {reinterpret_cast<float*>(to.data), reinterpret_cast<const float*>(from.data),
         static_cast<Offset>(to.strides[1]), static_cast<Offset>(from.strides[1]), rows_, columns_,
         log});
    if (&to == &values_) copy_here(engine_, result, values_);
  }

  [[nodiscard]] double find_in_row(Offset row, double peak) const {
    const auto find = [&](const auto* values) {
      const auto* line = values + row * stride_;
      Offset i = 0;
      while (line[i] < peak || (std::isnan(peak) && !std::isnan(line[i]))) ++i;
      return static_cast<double>(i);
    };
    return values_.dtype == DType::float64 ? find(reinterpret_cast<const double*>(values_.data))
                                           : find(reinterpret_cast<const float*>(values_.data));
  }

  /// Leaves each line's result in `results_` and `per_line_`.
  void reduce_lines(ReduceOp op, const std::byte* data) const {
    const auto& kernels = reduce_kernels(engine_, values_.dtype);
    (by_rows_ ? kernels.each_row
              : kernels.each_column)({op,
                                      data,
                                      data,
                                      stride_,
                                      stride_,
                                      rows_,
                                      columns_,
                                      nullptr,
                                      nullptr,
                                      {reinterpret_cast<double*>(results_.data), nullptr}});
    copy_here(engine_, per_line_, results_);
  }

  /// `to = op(values_, per_line_)`.
  void apply(ElementOp op, std::byte* to) const {
    const MapSource values = {values_.data, stride_, false};
    const MapSource line = {per_line_.data, by_rows_ ? 1 : 0, by_rows_};
    run(op, {to,
             stride_,
             rows_,
             columns_,
             {values, op == ElementOp::exp || op == ElementOp::neg ? values : line, values}});
  }

  void run(ElementOp op, const MapBlock& block) const {
    const auto& kernels = engine_.kernels<MapKernels>();
    (values_.dtype == DType::float64 ? kernels.float64 : kernels.float32)(op, block);
  }

  const Engine& engine_;
  View source_;
  bool by_rows_;
  View results_;
  View per_line_;
  View values_;
  Offset rows_;
  Offset columns_;
  /// A line that is a row is padded to whole vectors.
  Offset stride_;
  std::byte* spare_;
};

/// Calls `body` with each tile of the lines of `x` along `axis`, and with its part of `y`.
void for_each_line_block(Engine& engine, const View& y, const View& x, std::size_t axis,
                         DType dtype, FunctionRef<void(const LineBlock&, const View&)> body) {
  Dims order = memory_order(x);
  const auto position =
      static_cast<std::size_t>(std::ranges::find(order, static_cast<Index>(axis)) - order.begin());
  if (position == order.size()) order.push_back(static_cast<Index>(axis));
  const View from = x.permuted(order);
  const View to = y.permuted(order);
  const StagingBuffer input(engine, StagingBuffer::Use::read, from, x.dtype,
                            around(from.shape, position), StagingBuffer::Strides::any);
  const StagingBuffer output(engine, StagingBuffer::Use::write, to, y.dtype,
                             around(to.shape, position), StagingBuffer::Strides::any);

  // [groups of lines, length, lines]
  const bool innermost = input.view().shape[2] == 1;
  const Dims axes = innermost ? Dims{2, 1, 0} : Dims{0, 1, 2};
  const View source = input.view().permuted(axes);
  const View target = output.view().permuted(axes);
  const Index length = source.shape[1];
  const Index lines = source.shape[2];
  const bool by_rows = innermost && length >= 32;
  const Index fit = std::min<Index>(4096 / length, kReduceColumns);
  const Index unit = by_rows ? 1 : 16;
  const Index each = std::min(lines, std::max(unit, fit - fit % unit));
  const Index tiles = ceil_div(lines, each);
  engine.parallel(source.shape[0] * tiles, engine.threads_for(2.5 * static_cast<double>(x.size())),
                  LineBlock::bytes(length, each), [&](Index task, std::byte* scratch) {
                    const Index first = task % tiles * each;
                    const auto part = [&](const View& view) {
                      return view.sliced(0, task / tiles, 1)
                          .sliced(2, first, std::min(each, lines - first))
                          .permuted({1, 2});
                    };
                    body(LineBlock(engine, part(source), dtype, by_rows, scratch), part(target));
                  });
  output.commit();
}

void arg_extreme(Engine& engine, const View& y, const View& x, std::size_t axis, bool smallest,
                 bool last) {
  if (y.size() == 0) return;
  if (x.dtype == DType::int64) {
    // No float holds every int64, so this searches a mask of the elements that equal the extreme.
    const Scratch extremes(engine, DType::int64, y.shape);
    const Scratch mask(engine, DType::boolean, x.shape);
    reduce(engine, smallest ? Reduction::min : Reduction::max, extremes.view(), x);
    map(engine, mask.view(), ElementOp::equal, x, extremes.view());
    return arg_extreme(engine, y, mask.view(), axis, false, last);
  }
  const Index length = x.shape[axis];
  // The tile's type must hold the elements and their indices exactly.
  const DType dtype = length > (1 << 24) ? DType::float64 : holding_float_type(x.dtype);
  for_each_line_block(
      engine, y, last ? x.sliced(axis, length - 1, length, -1) : x, axis, dtype,
      [=](const LineBlock& tile, const View& result) { tile.arg_extreme(result, smallest, last); });
}

}  // namespace

void softmax_along(Engine& engine, const View& y, const View& x, std::size_t axis, bool log) {
  if (y.size() == 0) return;
  for_each_line_block(
      engine, y, x, axis, compute_type(x.dtype),
      [log](const LineBlock& tile, const View& result) { tile.softmax(result, log); });
}

void arg_max(Engine& engine, const View& y, const View& x, std::size_t axis, bool last) {
  arg_extreme(engine, y, x, axis, false, last);
}

void arg_min(Engine& engine, const View& y, const View& x, std::size_t axis, bool last) {
  arg_extreme(engine, y, x, axis, true, last);
}

}  // namespace convkit::detail
