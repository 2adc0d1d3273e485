#include "math/reduce.h"

#include <limits>

#include "core/copy.h"
#include "math/map.h"
#include "math/reduce_axis.h"
#include "math/staging_buffer.h"

namespace convkit::detail {
namespace {

/// Combines one half of an axis with the other, element-wise, until one element is left. This
/// serves what the reduce kernels lack: products, and exact results for integers.
void reduce_by_halves(Engine& engine, Reduction reduction, const View& y, const View& x) {
  constexpr ElementOp kOps[] = {ElementOp::add, ElementOp::add,      ElementOp::max,
                                ElementOp::min, ElementOp::identity, ElementOp::mul};
  const ElementOp op = kOps[static_cast<int>(reduction)];
  const DType dtype = is_float(x.dtype) || is_float(y.dtype) ? DType::float64 : DType::int64;
  const Dims order = memory_order(x);
  const View result = y.permuted(order);
  View rest = x.permuted(order);
  std::optional<Scratch> halves;
  for (std::size_t axis = 0; axis < rest.rank(); ++axis) {
    while (rest.shape[axis] > result.shape[axis]) {
      const Index half = rest.shape[axis] / 2;
      const View low = rest.sliced(axis, 0, half);
      const View next = halves ? low : halves.emplace(engine, dtype, low.shape).view();
      map(engine, next, op, low, rest.sliced(axis, half, half));
      if (rest.shape[axis] % 2 != 0) {
        const View first = next.sliced(axis, 0, 1);
        map(engine, first, op, first, rest.sliced(axis, 2 * half, 1));
      }
      rest = next;
    }
  }
  const Index length = x.size() / y.size();
  map(engine, result, reduction == Reduction::mean ? ElementOp::div : ElementOp::identity, rest,
      static_cast<double>(length));
}

}  // namespace

void reduce(Engine& engine, Reduction reduction, const View& y, const View& x) {
  if (y.size() == 0) return;
  const Index length = x.size() / y.size();
  if (length == 0) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    constexpr double kOfNothing[] = {
        0, std::numeric_limits<double>::quiet_NaN(), -kInfinity, kInfinity, 0, 1};
    const bool is_false = y.dtype == DType::boolean && reduction == Reduction::max;
    return fill(engine, y, is_false ? 0 : kOfNothing[static_cast<int>(reduction)]);
  }

  const bool integers = !is_float(x.dtype) && !is_float(y.dtype);
  if (reduction == Reduction::product || (integers && reduction != Reduction::l2)) {
    return reduce_by_halves(engine, reduction, y, x);
  }

  const Dims order = memory_order(x);
  const auto is_reduced = [&](std::size_t i) {
    return y.shape[static_cast<std::size_t>(order[i])] == 1;
  };
  // Where kept axes lie between the reduced ones, the innermost go first, and nothing is moved.
  Shape rows = x.shape;
  for (std::size_t i = order.size(); i > 0 && is_reduced(i - 1); --i)
    rows[static_cast<std::size_t>(order[i - 1])] = 1;
  if (rows != y.shape && 16 * element_count(rows) <= x.size()) {
    const Scratch partial(engine, DType::float64, rows);
    reduce(engine, reduction, partial.view(), x);
    return reduce(engine, reduction, y, partial.view());
  }
  // In memory order, the reduced axes gather where the last of them stands.
  std::size_t end = order.size();
  while (end > 0 && !is_reduced(end - 1)) --end;
  Dims axes;
  for (const bool reduced : {false, true}) {
    for (std::size_t i = 0; i < end; ++i) {
      if (is_reduced(i) == reduced) axes.push_back(order[i]);
    }
  }
  Index inner = 1;
  for (std::size_t i = end; i < order.size(); ++i) {
    axes.push_back(order[i]);
    inner *= x.shape[static_cast<std::size_t>(order[i])];
  }

  const View result = y.permuted(axes);
  const StagingBuffer input(engine, StagingBuffer::Use::read, x.permuted(axes),
                            summing_type(x.dtype), {y.size() / inner, length, inner},
                            StagingBuffer::Strides::adjacent_last);
  const bool squares = reduction == Reduction::l2;
  const Scratch results(engine, DType::float64, result.shape);
  const Scratch unused(engine, DType::float64, {squares ? y.size() : 0});
  constexpr ReduceOp kOps[] = {ReduceOp::sum, ReduceOp::sum, ReduceOp::max, ReduceOp::min,
                               ReduceOp::products};
  reduce_middle_axis(
      engine, input.view(), input.view(),
      {.op = kOps[static_cast<int>(reduction)],
       .results = {(squares ? unused : results).as<double>(), results.as<double>()}});
  if (reduction == Reduction::mean || squares) {
    map(engine, result, squares ? ElementOp::sqrt : ElementOp::div, results.view(),
        static_cast<double>(length));
  } else {
    copy(engine, result, results.view());
  }
}

}  // namespace convkit::detail
