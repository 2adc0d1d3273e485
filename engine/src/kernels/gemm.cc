#include "kernels/gemm.h"

#include "kernels/vec.h"

namespace convkit::detail {
namespace {

/// The part of a product that one panel of columns covers.
template <class T>
struct Panel {
  const T* b;
  const T* bias;
  T* c;
  Offset columns;
};

/// Ends a tile whose last vector is partial. `sums` is `[rows][vectors]`.
template <class T>
[[gnu::noinline]] void finish_partial(const Gemm& g, const Panel<T>& panel, const Offset* c_rows,
                                      const Vec<T>* sums, int rows) {
  using V = Vec<T>;
  const V low = splat<V>(g.clamp ? static_cast<T>(g.low) : -kInfinity<T>);
  const V high = splat<V>(g.clamp ? static_cast<T>(g.high) : kInfinity<T>);
  for (int m = 0; m < rows; ++m) {
    T* c = panel.c + c_rows[m];
    Offset left = panel.columns;
    for (; left > kLanes<T>; left -= kLanes<T>, c += kLanes<T>, ++sums) {
      store(c, min(max(g.accumulate ? *sums + load<V>(c) : *sums, low), high));
    }
    store_first(c, min(max(g.accumulate ? *sums + load_first<V>(c, left) : *sums, low), high),
                left);
    ++sums;
  }
}

/// `tiles` tiles of `Rows` × `Vectors` sums, from row `first` on.
template <class T, int Rows, int Vectors>
[[gnu::noinline]] void multiply_tiles(const Gemm& g, const Panel<T>& panel, Offset first,
                                      Offset tiles) {
  using V = Vec<T>;
  constexpr int kL = kLanes<T>;
  const Offset* a_rows = g.a_rows + first;
  const Offset* c_rows = g.c_rows + first;
  const Offset a_step = g.a_step;
  const Offset b_step = g.b_step;
  for (; tiles > 0; --tiles, a_rows += Rows, c_rows += Rows) {
    V sums[Rows][Vectors];
    const T* a[Rows];
    CONVKIT_UNROLL
    for (int n = 0; n < Vectors; ++n) {
      const V start = panel.bias != nullptr ? load<V>(panel.bias + n * kL) : V{};
      CONVKIT_UNROLL
      for (int m = 0; m < Rows; ++m) sums[m][n] = start;
    }
    CONVKIT_UNROLL
    for (int m = 0; m < Rows; ++m) a[m] = reinterpret_cast<const T*>(g.a) + a_rows[m];

    for (Offset s = 0; s < g.segments; ++s) {
      Offset at = g.a_segments[s];
      Offset b_at = g.b_segments[s];
      Offset left = g.depth;
      CONVKIT_NO_UNROLL
      do {
        V b[Vectors];
        CONVKIT_UNROLL
        for (int n = 0; n < Vectors; ++n) b[n] = load<V>(panel.b + b_at + n * kL);
        CONVKIT_UNROLL
        for (int m = 0; m < Rows; ++m) {
          const V x = splat<V>(a[m][at]);
          CONVKIT_UNROLL
          for (int n = 0; n < Vectors; ++n) sums[m][n] = mul_add(x, b[n], sums[m][n]);
        }
        at += a_step;
        b_at += b_step;
      } while (--left > 0);
    }

    if (panel.columns < Vectors * kL) {
      V spilled[Rows * Vectors];
      for_tile<Rows, Vectors>([&](int m, int n) { spilled[m * Vectors + n] = sums[m][n]; });
      finish_partial(g, panel, c_rows, spilled, Rows);
      continue;
    }
    T* c[Rows];
    CONVKIT_UNROLL
    for (int m = 0; m < Rows; ++m) c[m] = panel.c + c_rows[m];
    if (g.accumulate)
      for_tile<Rows, Vectors>([&](int m, int n) { sums[m][n] += load<V>(c[m] + n * kL); });
    if (g.clamp) {
      const V low = splat<V>(static_cast<T>(g.low));
      const V high = splat<V>(static_cast<T>(g.high));
      for_tile<Rows, Vectors>([&](int m, int n) { sums[m][n] = min(max(sums[m][n], low), high); });
    }
    for_tile<Rows, Vectors>([&](int m, int n) { store(c[m] + n * kL, sums[m][n]); });
  }
}

template <class T, int Vectors, int Rows>
CONVKIT_INLINE void multiply_few(const Gemm& g, const Panel<T>& panel, Offset first, Offset rows,
                                 Offset tiles) {
  if constexpr (Rows > 0) {
    if (rows != Rows) {
      multiply_few<T, Vectors, Rows - 1>(g, panel, first, rows, tiles);
    } else if (tiles > 0) {
      multiply_tiles<T, Rows, Vectors>(g, panel, first, tiles);
    }
  }
}

/// A product so shallow that all of `b` fits the registers. A tile would spend more time on its
/// start and its end than on its sums, so here the rows stream past one at a time.
template <class T, int Depth, int Vectors>
[[gnu::noinline]] void multiply_shallow(const Gemm& g, const Panel<T>& panel) {
  using V = Vec<T>;
  V b[Depth][Vectors];
  for_tile<Depth, Vectors>([&](int k, int n) {
    b[k][n] = load<V>(panel.b + g.b_segments[0] + k * g.b_step + n * kLanes<T>);
  });
  const T* const a = reinterpret_cast<const T*>(g.a) + g.a_segments[0];
  T* const c = panel.c;
  const Offset* const a_rows = g.a_rows;
  const Offset* const c_rows = g.c_rows;
  const Offset rows = g.rows;
  CONVKIT_NO_UNROLL
  for (Offset m = 0; m < rows; ++m) {
    const T* row = a + a_rows[m];
    V sums[Vectors] = {};
    for_tile<Depth, Vectors>(
        [&](int k, int n) { sums[n] = mul_add(splat<V>(row[k]), b[k][n], sums[n]); });
    T* to = c + c_rows[m];
    for_tile<1, Vectors>([&](int, int n) { store(to + n * kLanes<T>, sums[n]); });
  }
}

/// Returns whether it served.
template <class T, int Vectors, int Depth = 10 / Vectors>
CONVKIT_INLINE bool try_shallow(const Gemm& g, const Panel<T>& panel) {
  if constexpr (Depth >= 3 && Vectors <= 2 && sizeof(T) == 4) {
    if (g.depth < Depth) return try_shallow<T, Vectors, Depth - 1>(g, panel);
    const bool plain =
        g.segments == 1 && g.a_step == 1 && panel.bias == nullptr && !g.accumulate && !g.clamp;
    if (g.depth > Depth || !plain || panel.columns < Vectors * kLanes<T>) return false;
    multiply_shallow<T, Depth, Vectors>(g, panel);
    return true;
  }
  return false;
}

template <class T, int Vectors>
void multiply_panel(const Gemm& g, const Panel<T>& panel) {
  if constexpr (Vectors > 1) {
    if (panel.columns <= (Vectors - 1) * kLanes<T>) {
      multiply_panel<T, Vectors - 1>(g, panel);
      return;
    }
  }
  if (try_shallow<T, Vectors>(g, panel)) return;
  // One vector a row needs more rows to hide the latency of its additions.
  constexpr int kRows = Vectors == 1 ? isa::kNarrowTileRows : isa::kTileRows;
  if constexpr (sizeof(T) == 8) {
    multiply_tiles<T, kRows, Vectors>(g, panel, 0, g.rows / kRows);
    multiply_tiles<T, 1, Vectors>(g, panel, g.rows / kRows * kRows, g.rows % kRows);
  } else {
    // Tiles of two neighbouring heights, since a last tile of one or two rows would idle the units.
    const Offset tiles = (g.rows + kRows - 1) / kRows;
    const Offset height = g.rows / tiles;
    const Offset taller = g.rows - height * tiles;
    multiply_few<T, Vectors, kRows>(g, panel, 0, height + 1, taller);
    multiply_few<T, Vectors, kRows>(g, panel, taller * (height + 1), height, tiles - taller);
  }
}

/// A few rows have too few sums for a tile of the usual width, so they take several panels at once.
template <class T>
constexpr int kWideVectors = sizeof(T) == 8 ? isa::kTileVectors : 8;

template <class T>
void multiply(const Gemm& g) {
  constexpr Offset kPanel = isa::kTileVectors * kLanes<T>;
  constexpr Offset kWide = kWideVectors<T> * kLanes<T>;
  if (g.rows <= 0) return;
  const T* b = reinterpret_cast<const T*>(g.b);
  const T* bias = g.accumulate ? nullptr : reinterpret_cast<const T*>(g.bias);
  for (Offset column = 0; column < g.columns;) {
    const Offset left = g.columns - column;
    const bool wide = g.rows <= 3 && g.b_panel == 0 && left >= kWide;
    const Panel<T> panel = {b + (g.b_panel == 0 ? column : column / kPanel * g.b_panel),
                            bias == nullptr ? nullptr : bias + column,
                            reinterpret_cast<T*>(g.c) + column,
                            lesser(left, wide ? kWide : kPanel)};
    if (wide) {
      multiply_tiles<T, 1, kWideVectors<T>>(g, panel, 0, g.rows);
    } else {
      multiply_panel<T, isa::kTileVectors>(g, panel);
    }
    column += panel.columns;
  }
}

template <class T>
constexpr GemmKernels kKernels = {kLanes<T>, isa::kTileRows, isa::kTileVectors* kLanes<T>,
                                  multiply<T>, isa::kNarrowTileRows};

}  // namespace

template <>
const GemmTable& kernel_table<GemmTable, CONVKIT_SLOT>() {
  static constexpr GemmTable kTable = {{kKernels<float>, kKernels<double>}};
  return kTable;
}

}  // namespace convkit::detail
