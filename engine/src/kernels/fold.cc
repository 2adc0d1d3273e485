// Sums stay in the elements' type for a few dozen additions and then move to float64, so their
// error does not grow with their length.
#include "kernels/fold.h"

#include "kernels/vec.h"

namespace convkit::detail {
namespace {

/// Additions in the elements' type before a sum moves to float64.
constexpr Offset kRun = 32;

template <class V>
struct Pair {
  V first;
  V second;
};

template <class V>
CONVKIT_INLINE V neutral(Fold fold) {
  using T = Lane<V>;
  return splat<V>(fold == Fold::max ? -kInfinity<T> : fold == Fold::min ? kInfinity<T> : T{0});
}

template <class V>
CONVKIT_INLINE V join(Fold fold, V a, V b) {
  return fold == Fold::max ? max_or_nan(a, b) : fold == Fold::min ? -max_or_nan(-a, -b) : a + b;
}

/// Folds `N` vectors, each a stride after the last.
template <Fold F, int N, class V, class T>
CONVKIT_INLINE Pair<V> fold_few(const T* a, Offset a_stride, const T* b, Offset b_stride,
                                Pair<V> centres) {
  if constexpr (N > 1) {
    const Pair<V> low = fold_few<F, N / 2>(a, a_stride, b, b_stride, centres);
    const Pair<V> high =
        fold_few<F, N / 2>(a + N / 2 * a_stride, a_stride, b + N / 2 * b_stride, b_stride, centres);
    return {join(F, low.first, high.first), low.second + high.second};
  } else if constexpr (F == Fold::products) {
    const V term = load<V>(a) - centres.first;
    return {term, term * (load<V>(b) - centres.second)};
  } else {
    return {load<V>(a), V{}};
  }
}

template <Fold F, class V>
CONVKIT_INLINE void take(Pair<V>& totals, Pair<V> part) {
  totals.first = join(F, totals.first, part.first);
  if constexpr (F == Fold::products) totals.second += part.second;
}

template <Fold F, class V>
CONVKIT_INLINE Lane<V> across_lanes(V v) {
  if constexpr (kWidth<V> == 1) {
    return v;
  } else {
    const auto halves = bit_cast<Pair<Vec<Lane<V>, kWidth<V> / 2>>>(v);
    return across_lanes<F>(join(F, halves.first, halves.second));
  }
}

template <class T>
CONVKIT_INLINE Pair<T> centres_at(const FoldBlock& block, Offset i) {
  return {block.a_centres != nullptr ? static_cast<const T*>(block.a_centres)[i] : 0,
          block.b_centres != nullptr ? static_cast<const T*>(block.b_centres)[i] : 0};
}

template <Fold F, class T>
void fold_rows(const FoldBlock& block) {
  using V = Vec<T>;
  constexpr Offset kStep = kLanes<T>;
  const Offset columns = block.columns;
  for (Offset row = 0; row < block.rows; ++row) {
    const T* a = static_cast<const T*>(block.a) + row * block.a_stride;
    const T* b = static_cast<const T*>(block.b) + row * block.b_stride;
    const Pair<T> centre = centres_at<T>(block, row);
    const Pair<V> centres = {splat<V>(centre.first), splat<V>(centre.second)};
    Pair<double> totals = {neutral<double>(F), 0};
    Offset i = 0;
    while (i + kStep <= columns) {
      const Offset end = lesser(columns, i + kRun * 4 * kStep);
      Pair<V> run = {neutral<V>(F), V{}};
      for (; i + 4 * kStep <= end; i += 4 * kStep) {
        take<F>(run, fold_few<F, 4>(a + i, kStep, b + i, kStep, centres));
      }
      for (; i + kStep <= end; i += kStep)
        take<F>(run, fold_few<F, 1>(a + i, 0, b + i, 0, centres));
      take<F>(totals, {across_lanes<F>(run.first), across_lanes<F>(run.second)});
    }
    Pair<T> rest = {neutral<T>(F), 0};
    for (; i < columns; ++i) take<F>(rest, fold_few<F, 1>(a + i, 0, b + i, 0, centre));
    take<F>(totals, {rest.first, rest.second});
    block.totals[0][row] = totals.first;
    if constexpr (F == Fold::products) block.totals[1][row] = totals.second;
  }
}

/// Running totals and centres by lane. A row's last vector overlaps the one before it, so that it
/// ends with the row.
template <class T>
struct Lanes {
  Pair<Vec<T>> totals[kFoldColumns / kLanes<T>];
  Pair<Vec<T>> centres[kFoldColumns / kLanes<T>];
};

/// Takes `N` rows of `width` elements, at least a vector.
template <Fold F, int N, class T>
CONVKIT_INLINE void take_rows(Lanes<T>& lanes, const T* a, Offset a_stride, const T* b,
                              Offset b_stride, Offset width) {
  for (Offset v = 0; v * kLanes<T> < width; ++v) {
    const Offset at = lesser<Offset>(v * kLanes<T>, width - kLanes<T>);
    take<F>(lanes.totals[v], fold_few<F, N>(a + at, a_stride, b + at, b_stride, lanes.centres[v]));
  }
}

template <Fold F, class T>
void take_run(Lanes<T>& lanes, const T* a, Offset a_stride, const T* b, Offset b_stride,
              Offset rows, Offset width) {
  Offset r = 0;
  for (; r + 4 <= rows; r += 4) {
    take_rows<F, 4>(lanes, a + r * a_stride, a_stride, b + r * b_stride, b_stride, width);
  }
  for (; r < rows; ++r) take_rows<F, 1>(lanes, a + r * a_stride, 0, b + r * b_stride, 0, width);
}

/// Folds the first `rows * count` rows as `rows` rows that are `count` times as wide.
template <class T>
void fold_wide_rows(const FoldBlock& block, Offset rows, Offset count) {
  constexpr decltype(&take_run<Fold::sum, T>) kTake[] = {
      take_run<Fold::sum, T>, take_run<Fold::max, T>, take_run<Fold::min, T>,
      take_run<Fold::products, T>};
  const Fold fold = block.fold;
  const Offset width = block.columns * count;
  const Offset last = (width - 1) / kLanes<T> * kLanes<T>;
  Lanes<T> lanes;
  // Where in `lanes.totals` or `lanes.centres` the first value of a column stands.
  const auto place = [&](Offset i) {
    if (i >= last) i += last + kLanes<T> - width;
    return i + i / kLanes<T> * kLanes<T>;
  };
  if (fold == Fold::products) {
    __builtin_memset(lanes.centres, 0, (last + kLanes<T>)*2 * sizeof(T));
  }
  for (Offset i = 0; block.b_centres != nullptr && i < width; ++i) {
    const Pair<T> centre = centres_at<T>(block, count > 1 ? i % block.columns : i);
    reinterpret_cast<T*>(lanes.centres)[place(i)] = centre.first;
    reinterpret_cast<T*>(lanes.centres)[place(i) + kLanes<T>] = centre.second;
  }
  for (Offset row = 0; row < rows; row += 4 * kRun) {
    for (Offset v = 0; v <= last / kLanes<T>; ++v)
      lanes.totals[v] = {neutral<Vec<T>>(fold), Vec<T>{}};
    kTake[static_cast<int>(fold)](
        lanes, static_cast<const T*>(block.a) + row * count * block.a_stride,
        count * block.a_stride, static_cast<const T*>(block.b) + row * count * block.b_stride,
        count * block.b_stride, lesser(rows - row, 4 * kRun), width);
    for (Offset i = 0, c = 0; i < width; ++i, c = c + 1 == block.columns ? 0 : c + 1) {
      const T* total = reinterpret_cast<const T*>(lanes.totals) + place(i);
      block.totals[0][c] = join<double>(fold, block.totals[0][c], total[0]);
      if (fold == Fold::products) block.totals[1][c] += total[kLanes<T>];
    }
  }
}

template <class T>
void each_column(const FoldBlock& block) {
  const Fold fold = block.fold;
  for (Offset c = 0; c < block.columns; ++c) {
    block.totals[0][c] = neutral<double>(fold);
    if (fold == Fold::products) block.totals[1][c] = 0;
  }
  // Narrow rows without gaps join to fill the lanes.
  const bool dense = block.a_stride == block.columns && block.b_stride == block.columns;
  Offset count = 1;
  while (dense && count * block.columns < 2 * kLanes<T> && 8 * count <= block.rows) count *= 2;
  const Offset wide_rows = count * block.columns >= kLanes<T> ? block.rows / count : 0;
  if (wide_rows > 0) fold_wide_rows<T>(block, wide_rows, count);
  for (Offset row = wide_rows * count; row < block.rows; ++row) {
    for (Offset c = 0; c < block.columns; ++c) {
      const Pair<T> centre = centres_at<T>(block, c);
      const double a = static_cast<const T*>(block.a)[row * block.a_stride + c] - centre.first;
      const double b = static_cast<const T*>(block.b)[row * block.b_stride + c] - centre.second;
      block.totals[0][c] = join(fold, block.totals[0][c], a);
      if (fold == Fold::products) block.totals[1][c] += a * b;
    }
  }
}

template <class T>
void each_row(const FoldBlock& block) {
  constexpr decltype(&fold_rows<Fold::sum, T>) kFolds[] = {
      fold_rows<Fold::sum, T>, fold_rows<Fold::max, T>, fold_rows<Fold::min, T>,
      fold_rows<Fold::products, T>};
  kFolds[static_cast<int>(block.fold)](block);
}

template <class T>
void find_in_columns(void* index, const void* x, const void* peaks, Offset rows, Offset columns) {
  using V = Vec<T>;
  for (Offset c = 0; c < columns; c += kLanes<T>) {
    const V peak = load<V>(static_cast<const T*>(peaks) + c);
    V found = {};
    for (Offset row = rows - 1; row >= 0; --row) {
      const V v = load<V>(static_cast<const T*>(x) + row * columns + c);
      found = ((v == peak) | (v != v)) ? splat<V>(static_cast<T>(row)) : found;
    }
    store(static_cast<T*>(index) + c, found);
  }
}

template <class T>
constexpr FoldKernels::ForType kForType = {each_row<T>, each_column<T>, find_in_columns<T>};

}  // namespace

template <>
const FoldKernels& kernel_table<FoldKernels, CONVKIT_SLOT>() {
  static constexpr FoldKernels kTable = {kForType<float>, kForType<double>};
  return kTable;
}

}  // namespace convkit::detail
