// Sums stay in the elements' type for a few dozen additions and then move to float64, so their
// error does not grow with their length.
#include "kernels/reduce.h"

#include "kernels/vec.h"

namespace convkit::detail {
namespace {

/// The number of additions in the elements' type before a sum moves to float64.
constexpr Offset kRun = 32;

template <class V>
struct Pair {
  V first;
  V second;
};

template <class V>
CONVKIT_INLINE V neutral(ReduceOp op) {
  using T = Lane<V>;
  return splat<V>(op == ReduceOp::max ? -kInfinity<T> : op == ReduceOp::min ? kInfinity<T> : T{0});
}

template <class V>
CONVKIT_INLINE V join(ReduceOp op, V a, V b) {
  return op == ReduceOp::max ? max_or_nan(a, b) : op == ReduceOp::min ? min_or_nan(a, b) : a + b;
}

/// Reduces `N` vectors, each a stride after the last.
template <ReduceOp F, int N, class V, class T>
CONVKIT_INLINE Pair<V> reduce_few(const T* a, Offset a_stride, const T* b, Offset b_stride,
                                  Pair<V> centres) {
  if constexpr (N > 1) {
    const Pair<V> low = reduce_few<F, N / 2>(a, a_stride, b, b_stride, centres);
    const Pair<V> high = reduce_few<F, N / 2>(a + N / 2 * a_stride, a_stride, b + N / 2 * b_stride,
                                              b_stride, centres);
    return {join(F, low.first, high.first), low.second + high.second};
  } else if constexpr (F == ReduceOp::products) {
    const V term = load<V>(a) - centres.first;
    return {term, term * (load<V>(b) - centres.second)};
  } else {
    return {load<V>(a), V{}};
  }
}

template <ReduceOp F, class V>
CONVKIT_INLINE void take(Pair<V>& results, Pair<V> part) {
  results.first = join(F, results.first, part.first);
  if constexpr (F == ReduceOp::products) results.second += part.second;
}

template <ReduceOp F, class V>
CONVKIT_INLINE Lane<V> across_lanes(V v) {
  return fold_lanes(v, [](auto a, auto b) __attribute__((always_inline)) { return join(F, a, b); });
}

template <class T>
CONVKIT_INLINE Pair<T> centres_at(const ReduceBlock& block, Offset i) {
  return {block.a_centres != nullptr ? static_cast<const T*>(block.a_centres)[i] : 0,
          block.b_centres != nullptr ? static_cast<const T*>(block.b_centres)[i] : 0};
}

template <ReduceOp F, class T>
void reduce_rows(const ReduceBlock& block) {
  using V = Vec<T>;
  constexpr Offset kStep = kLanes<T>;
  const Offset columns = block.columns;
  for (Offset row = 0; row < block.rows; ++row) {
    const T* a = static_cast<const T*>(block.a) + row * block.a_stride;
    const T* b = static_cast<const T*>(block.b) + row * block.b_stride;
    const Pair<T> centre = centres_at<T>(block, row);
    const Pair<V> centres = {splat<V>(centre.first), splat<V>(centre.second)};
    Pair<double> results = {neutral<double>(F), 0};
    Offset i = 0;
    while (i + kStep <= columns) {
      const Offset end = lesser(columns, i + kRun * 4 * kStep);
      Pair<V> run = {neutral<V>(F), V{}};
      for (; i + 4 * kStep <= end; i += 4 * kStep) {
        take<F>(run, reduce_few<F, 4>(a + i, kStep, b + i, kStep, centres));
      }
      for (; i + kStep <= end; i += kStep)
        take<F>(run, reduce_few<F, 1>(a + i, 0, b + i, 0, centres));
      take<F>(results, {across_lanes<F>(run.first), across_lanes<F>(run.second)});
    }
    if constexpr (kStep > 4) {
      using Quad = Vec<T, 4>;
      if (i + 4 <= columns) {
        const Pair<Quad> middles = {splat<Quad>(centre.first), splat<Quad>(centre.second)};
        Pair<Quad> run = {neutral<Quad>(F), Quad{}};
        for (; i + 4 <= columns; i += 4)
          take<F>(run, reduce_few<F, 1>(a + i, 0, b + i, 0, middles));
        take<F>(results, {across_lanes<F>(run.first), across_lanes<F>(run.second)});
      }
    }
    Pair<T> rest = {neutral<T>(F), 0};
    for (; i < columns; ++i) take<F>(rest, reduce_few<F, 1>(a + i, 0, b + i, 0, centre));
    take<F>(results, {rest.first, rest.second});
    block.results[0][row] = results.first;
    if constexpr (F == ReduceOp::products) block.results[1][row] = results.second;
  }
}

/// A few rows of at least a vector's width, and an array of that width for each centre and result.
template <class T>
struct ReducedRun {
  const T* a;
  const T* b;
  Offset a_stride;
  Offset b_stride;
  Offset rows;
  Offset width;
  T centres[2][kReduceColumns];
  T results[2][kReduceColumns];
};

/// Goes down one column of vectors at a time. The last one overlaps its neighbour.
template <ReduceOp F, class T>
void reduce_run(ReducedRun<T>& run) {
  using V = Vec<T>;
  const Offset a_stride = run.a_stride;
  const Offset b_stride = run.b_stride;
  for (Offset column = 0; column < run.width; column += kLanes<T>) {
    const Offset at = lesser<Offset>(column, run.width - kLanes<T>);
    Pair<V> centres = {};
    if constexpr (F == ReduceOp::products)
      centres = {load<V>(run.centres[0] + at), load<V>(run.centres[1] + at)};
    const T* a = run.a + at;
    const T* b = run.b + at;
    Pair<V> results = {neutral<V>(F), V{}};
    Offset row = 0;
    for (const Offset end = run.rows - 3; row < end; row += 4) {
      take<F>(results, reduce_few<F, 4>(a + row * a_stride, a_stride, b + row * b_stride, b_stride,
                                        centres));
    }
    for (; row < run.rows; ++row) {
      take<F>(results, reduce_few<F, 1>(a + row * a_stride, 0, b + row * b_stride, 0, centres));
    }
    store(run.results[0] + at, results.first);
    store(run.results[1] + at, results.second);
  }
}

template <class T>
[[gnu::noinline]] void join_into(ReduceOp op, double* results, const T* parts, Offset count) {
  using V = Vec<double>;
  Offset i = 0;
  for (; i + kLanes<double> <= count; i += kLanes<double>) {
    const V part = convert<V>(load<Vec<T, kLanes<double>>>(parts + i));
    store(results + i, join(op, load<V>(results + i), part));
  }
  for (; i < count; ++i) results[i] = join<double>(op, results[i], parts[i]);
}

/// Reduces the first `rows * count` rows as `rows` rows that are `count` times as wide.
template <class T>
void reduce_wide_rows(const ReduceBlock& block, Offset rows, Offset count) {
  constexpr decltype(&reduce_run<ReduceOp::sum, T>) kOps[] = {
      reduce_run<ReduceOp::sum, T>, reduce_run<ReduceOp::max, T>, reduce_run<ReduceOp::min, T>,
      reduce_run<ReduceOp::products, T>};
  const bool products = block.op == ReduceOp::products;
  ReducedRun<T> run;
  run.a_stride = count * block.a_stride;
  run.b_stride = count * block.b_stride;
  run.width = count * block.columns;
  for (Offset i = 0; products && i < run.width; ++i) {
    const Pair<T> centre = centres_at<T>(block, count > 1 ? i % block.columns : i);
    run.centres[0][i] = centre.first;
    run.centres[1][i] = centre.second;
  }
  // A run's cache lines must last from one column of vectors to the next.
  // Rows that are a multiple of 4 KB apart share one set of the cache.
  const Offset most = run.a_stride % 1024 == 0 ? 8 : run.a_stride > 64 ? kRun : 4 * kRun;
  for (Offset row = 0; row < rows; row += most) {
    run.a = static_cast<const T*>(block.a) + row * run.a_stride;
    run.b = static_cast<const T*>(block.b) + row * run.b_stride;
    run.rows = lesser(rows - row, most);
    kOps[static_cast<int>(block.op)](run);
    for (int t = 0; t < (products ? 2 : 1); ++t) {
      for (Offset i = 0; i < run.width; i += block.columns) {
        join_into(block.op, block.results[t], run.results[t] + i, block.columns);
      }
    }
  }
}

template <class T>
void each_column(const ReduceBlock& block) {
  const ReduceOp op = block.op;
  const auto start = neutral<double>(op);
  for (int t = 0; t < (op == ReduceOp::products ? 2 : 1); ++t) {
    for (Offset c = 0, end = block.columns; c < end; ++c) block.results[t][c] = start;
  }
  // Narrow rows without gaps join to fill the lanes.
  const bool dense = block.a_stride == block.columns && block.b_stride == block.columns;
  Offset count = 1;
  while (dense && count * block.columns < 2 * kLanes<T> && 8 * count <= block.rows) count *= 2;
  const Offset wide_rows = count * block.columns >= kLanes<T> ? block.rows / count : 0;
  if (wide_rows > 0) reduce_wide_rows<T>(block, wide_rows, count);
  for (Offset row = wide_rows * count; row < block.rows; ++row) {
    for (Offset c = 0; c < block.columns; ++c) {
      const Pair<T> centre = centres_at<T>(block, c);
      const double a = static_cast<const T*>(block.a)[row * block.a_stride + c] - centre.first;
      const double b = static_cast<const T*>(block.b)[row * block.b_stride + c] - centre.second;
      block.results[0][c] = join(op, block.results[0][c], a);
      if (op == ReduceOp::products) block.results[1][c] += a * b;
    }
  }
}

template <class T>
void each_row(const ReduceBlock& block) {
  constexpr decltype(&reduce_rows<ReduceOp::sum, T>) kOps[] = {
      reduce_rows<ReduceOp::sum, T>, reduce_rows<ReduceOp::max, T>, reduce_rows<ReduceOp::min, T>,
      reduce_rows<ReduceOp::products, T>};
  kOps[static_cast<int>(block.op)](block);
}

template <class T>
void find_in_columns(void* index, const void* x, const void* peaks, Offset rows, Offset columns) {
  using V = Vec<T>;
  for (Offset c = 0; c < columns; c += kLanes<T>) {
    const V peak = load<V>(static_cast<const T*>(peaks) + c);
    V found = {};
    for (Offset row = rows - 1; row >= 0; --row) {
      const V v = load<V>(static_cast<const T*>(x) + row * columns + c);
      found = ((v == peak) | is_nan(v)) ? splat<V>(static_cast<T>(row)) : found;
    }
    store(static_cast<T*>(index) + c, found);
  }
}

/// Scans a few rows of the columns from `first` on, `N` at a time, and leaves the rest to single
/// lanes.
template <class T, class Total, int N>
CONVKIT_INLINE void scan_from(Offset first, const ScanBlock& block, Offset begin, Offset end) {
  using V = Vec<Total, N>;
  auto* const totals = static_cast<Total*>(block.totals);
  for (; first + N <= block.columns; first += N) {
    V total = load<V>(totals + first);
    for (Offset row = begin; row < end; ++row) {
      const T* const from = static_cast<const T*>(block.from) + row * block.from_stride;
      const V next = total + convert<V>(load<Vec<T, N>>(from + first));
      store(static_cast<T*>(block.to) + row * block.to_stride + first,
            convert<Vec<T, N>>(block.exclusive ? total : next));
      total = next;
    }
    store(totals + first, total);
  }
  if constexpr (N > 1) scan_from<T, Total, 1>(first, block, begin, end);
}

template <class T, class Total = T>
void scan(const ScanBlock& given) {
  const ScanBlock block = given;
  // Rows that are far apart may share one set of the cache.
  const Offset rows = block.columns < 64 ? block.rows : 2;
  for (Offset row = 0; row < block.rows; row += rows)
    scan_from<T, Total, kLanes<Total>>(0, block, row, lesser(row + rows, block.rows));
}

template <class T>
constexpr ReduceKernels::ForType kForType = {each_row<T>, each_column<T>, find_in_columns<T>};

}  // namespace

template <>
const ReduceKernels& kernel_table<ReduceKernels, CONVKIT_ISA_VARIANT>() {
  static constexpr ReduceKernels kTable = {kForType<float>, kForType<double>, scan<float, double>,
                                           scan<double>, scan<std::uint64_t>};
  return kTable;
}

}  // namespace convkit::detail
