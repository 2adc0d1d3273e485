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
  /// The bounds, and whether each can change a result.
  T low;
  T high;
  bool has_low;
  bool has_high;
  /// How many whole panels of adjacent columns follow each other. More than one have no bias.
  Offset count;
  /// The weights to fetch meanwhile, or null, and how many bytes of them with each step of the sum.
  mutable const std::byte* ahead = nullptr;
  Offset ahead_step = 0;
};

/// Stores the first `count` lanes of one vector in each of `rows` rows. It stores two overlapping
/// pieces of a fixed size, which is faster than a loop over the lanes.
template <class T, int Piece = kLanes<T> / 2>
CONVKIT_INLINE void store_partial(T* c, const Offset* c_rows, const Vec<T>* values, Offset rows,
                                  Offset count) {
  if constexpr (Piece > 1) {
    if (count < Piece) {
      store_partial<T, Piece / 2>(c, c_rows, values, rows, count);
      return;
    }
  }
  CONVKIT_NO_UNROLL
  for (Offset m = 0; m < rows; ++m) {
    const T* lanes = reinterpret_cast<const T*>(values + m);
    __builtin_memcpy(c + c_rows[m], lanes, Piece * sizeof(T));
    __builtin_memcpy(c + c_rows[m] + count - Piece, lanes + count - Piece, Piece * sizeof(T));
  }
}

/// Accumulates, clamps and stores the last vector of a microtile's rows, when only `count` of its
/// lanes are columns of the result.
template <class T>
[[gnu::noinline]] void store_last_vector(const Gemm& g, T* c, const Offset* c_rows, Vec<T>* sums,
                                         Offset rows, Offset count) {
  using V = Vec<T>;
  for (Offset m = 0; g.accumulate && m < rows; ++m) sums[m] += load_first<V>(c + c_rows[m], count);
  for (Offset m = 0; g.clamp && m < rows; ++m) {
    sums[m] = min(max(sums[m], splat<V>(static_cast<T>(g.low))), splat<V>(static_cast<T>(g.high)));
  }
  store_partial(c, c_rows, sums, rows, count);
}

/// Computes `microtiles` microtiles of `Rows` × `Vectors` sums in each panel, starting at row
/// `first`. With `SpansPanels`, a microtile covers several packed panels.
template <class T, int Rows, int Vectors, bool SpansPanels = false, bool Fetches = false>
[[gnu::noinline]] void multiply_microtiles(const Gemm& g, const Panel<T>& panel, Offset first,
                                           Offset microtiles) {
  using V = Vec<T>;
  constexpr int kL = kLanes<T>;
  constexpr Offset kSize = sizeof(T);
  const Offset* a_rows = g.a_rows + first;
  const Offset* c_rows = g.c_rows + first;
  // The inner loop counts in bytes and uses the address in `b` as its counter, which takes the
  // fewest instructions.
  const Offset a_step = g.a_step * kSize;
  const Offset b_step = (g.depth == 1 ? 1 : g.b_step) * kSize;
  const Offset b_length = g.depth * b_step;
  const bool partial = panel.columns < Vectors * kL;
  const Offset b_panel = g.b_panel;
  const Offset width = panel.count * Vectors * kL;
  const std::byte* ahead = panel.ahead;
  const Offset ahead_step = panel.ahead_step;
  for (Offset next = 0; microtiles > 0;) {
    const Offset* const own_rows = c_rows;
    const Offset column = next;
    V sums[Rows][Vectors];
    const std::byte* a[Rows];
    for_tile<1, Vectors>([&](int, int n) {
      const V start = panel.bias != nullptr ? load<V>(panel.bias + n * kL) : V{};
      for_tile<Rows, 1>([&](int m, int) { sums[m][n] = start; });
    });
    for_tile<Rows, 1>([&](int m, int) { a[m] = g.a + a_rows[m] * kSize; });
    next += Vectors * kL;
    if (next == width) {
      next = 0;
      --microtiles;
      a_rows += Rows;
      c_rows += Rows;
    }

    for (Offset s = 0; s < g.segments; ++s) {
      Offset at = g.a_segments[s] * kSize;
      auto b_at = reinterpret_cast<std::uintptr_t>(panel.b + column + g.b_segments[s]);
      const std::uintptr_t b_end = b_at + static_cast<std::uintptr_t>(b_length);
      CONVKIT_NO_UNROLL
      do {
        V b[Vectors];
        for_tile<1, Vectors>([&](int, int n) {
          constexpr int kEach = SpansPanels ? isa::kMicrotileVectors : Vectors;
          // NOLINTNEXTLINE(performance-no-int-to-ptr)
          b[n] = load<V>(reinterpret_cast<const T*>(b_at) + n / kEach * b_panel + n % kEach * kL);
        });
        for_tile<Rows, 1>([&](int m, int) {
          const V x = splat<V>(*reinterpret_cast<const T*>(a[m] + at));
          for_tile<1, Vectors>([&](int, int n) { sums[m][n] = mul_add(x, b[n], sums[m][n]); });
        });
        if constexpr (Fetches) {
          for_tile<1, (Vectors * kL + 31) / 32>(
              [&](int, int n) { __builtin_prefetch(ahead + 64 * n, 0, 2); });
          ahead += ahead_step;
        }
        at += a_step;
        b_at += static_cast<std::uintptr_t>(b_step);
      } while (b_at != b_end);
    }

    T* const c = panel.c + column;
    const auto accumulate_and_clamp = [&](int n) __attribute__((always_inline)) {
      if (g.accumulate)
        for_tile<Rows, 1>([&](int m, int) { sums[m][n] += load<V>(c + own_rows[m] + n * kL); });
      if (panel.has_low)
        for_tile<Rows, 1>([&](int m, int) { sums[m][n] = max(sums[m][n], splat<V>(panel.low)); });
      if (panel.has_high)
        for_tile<Rows, 1>([&](int m, int) { sums[m][n] = min(sums[m][n], splat<V>(panel.high)); });
    };
    for_tile<1, Vectors - 1>([&](int, int n) { accumulate_and_clamp(n); });
    if (partial) {
      V last[Rows];
      for_tile<Rows, 1>([&](int m, int) { last[m] = sums[m][Vectors - 1]; });
      for_tile<Rows, Vectors - 1>(
          [&](int m, int n) { store(c + own_rows[m] + n * kL, sums[m][n]); });
      store_last_vector(g, c + (Vectors - 1) * kL, own_rows, last, Rows,
                        panel.columns - (Vectors - 1) * kL);
      continue;
    }
    accumulate_and_clamp(Vectors - 1);
    for_tile<Rows, 1>([&](int m, int) {
      T* const row = c + own_rows[m];
      for_tile<1, Vectors>([&](int, int n) { store(row + n * kL, sums[m][n]); });
    });
  }
  if constexpr (Fetches) panel.ahead = ahead;
}

template <class T, int Vectors, int Rows>
CONVKIT_INLINE void multiply_few(const Gemm& g, const Panel<T>& panel, Offset first, Offset rows,
                                 Offset microtiles) {
  if constexpr (Rows > 0) {
    if (rows != Rows) {
      multiply_few<T, Vectors, Rows - 1>(g, panel, first, rows, microtiles);
    } else if (microtiles > 0) {
      if constexpr (isa::kCanPrefetch && Vectors == isa::kMicrotileVectors) {
        if (panel.ahead != nullptr)
          return multiply_microtiles<T, Rows, Vectors, false, true>(g, panel, first, microtiles);
      }
      multiply_microtiles<T, Rows, Vectors>(g, panel, first, microtiles);
    }
  }
}

/// Multiplies with a depth so small that all of `b` fits in registers. A microtile would spend more
/// time on its set-up and stores than on its sums, so this kernel takes one row at a time.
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

/// Runs `multiply_shallow` and returns true if the product qualifies for it.
template <class T, int Vectors, int Depth = 10 / Vectors>
CONVKIT_INLINE bool try_shallow(const Gemm& g, const Panel<T>& panel) {
  if constexpr (Depth >= 3 && Vectors <= 2 && sizeof(T) == 4) {
    if (g.depth < Depth) return try_shallow<T, Vectors, Depth - 1>(g, panel);
    const bool plain =
        g.segments == 1 && g.a_step == 1 && panel.bias == nullptr && !g.accumulate && !g.clamp;
    if (g.depth > Depth || !plain || panel.columns < Vectors * kLanes<T> || panel.count > 1)
      return false;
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
  // A microtile that is one vector wide needs more rows to hide the latency of its additions.
  constexpr int kRows = Vectors == 1 ? isa::kNarrowMicrotileRows : isa::kMicrotileRows;
  if constexpr (sizeof(T) == 8) {
    multiply_microtiles<T, kRows, Vectors>(g, panel, 0, g.rows / kRows);
    multiply_microtiles<T, 1, Vectors>(g, panel, g.rows / kRows * kRows, g.rows % kRows);
  } else {
    // The rows are divided into microtiles whose heights differ by at most 1, because a last
    // microtile of one or two rows would leave the multiply-add units idle.
    const Offset microtiles = (g.rows + kRows - 1) / kRows;
    const Offset height = g.rows / microtiles;
    const Offset taller = g.rows - height * microtiles;
    multiply_few<T, Vectors, kRows>(g, panel, 0, height + 1, taller);
    multiply_few<T, Vectors, kRows>(g, panel, taller * (height + 1), height, microtiles - taller);
  }
}

/// A product of very few rows has too few sums to hide the latency at the usual width, so its
/// microtile is this many vectors wide.
template <class T>
constexpr int kWideVectors = sizeof(T) == 8 ? isa::kMicrotileVectors : 8;

template <class T>
void multiply(const Gemm& g) {
  constexpr Offset kPanel = isa::kMicrotileVectors * kLanes<T>;
  constexpr Offset kWide = kWideVectors<T> * kLanes<T>;
  if (g.rows <= 0) return;
  const T* b = reinterpret_cast<const T*>(g.b);
  const T* bias = g.accumulate ? nullptr : reinterpret_cast<const T*>(g.bias);
  for (Offset column = 0; column < g.columns;) {
    const Offset left = g.columns - column;
    const bool packed = g.b_panel != 0;
    const bool wide = g.rows <= (packed ? 1 : 3) && left >= kWide;
    const Offset columns = lesser(left, wide ? kWide : kPanel);
    // A product of few rows and many columns is one call, whose microtiles move along the columns.
    const bool joins = !packed && bias == nullptr && g.rows <= 16;
    Panel<T> panel = {b + (packed ? column / kPanel * g.b_panel : column),
                      bias == nullptr ? nullptr : bias + column,
                      reinterpret_cast<T*>(g.c) + column,
                      columns,
                      static_cast<T>(g.low),
                      static_cast<T>(g.high),
                      g.clamp && g.low > -kInfinity<double>,
                      g.clamp && g.high < kInfinity<double>,
                      joins ? left / columns : 1};
    if (isa::kCanPrefetch && g.ahead != nullptr && g.segments > 0) {
      const Offset microtiles = (g.rows + isa::kMicrotileRows - 1) / isa::kMicrotileRows;
      const auto* next = left > kPanel ? panel.b + g.b_panel : reinterpret_cast<const T*>(g.ahead);
      panel.ahead = reinterpret_cast<const std::byte*>(next + g.b_segments[0]);
      panel.ahead_step = (kPanel * Offset{sizeof(T)} + microtiles - 1) / microtiles;
    }
    if (!wide) {
      multiply_panel<T, isa::kMicrotileVectors>(g, panel);
    } else if (packed) {
      multiply_microtiles<T, 1, kWideVectors<T>, sizeof(T) == 4>(g, panel, 0, 1);
    } else {
      multiply_microtiles<T, 1, kWideVectors<T>>(g, panel, 0, g.rows);
    }
    column += columns * panel.count;
  }
}

template <class T>
constexpr GemmKernels kKernels = {kLanes<T>, isa::kMicrotileRows, isa::kMicrotileVectors* kLanes<T>,
                                  multiply<T>, isa::kNarrowMicrotileRows};

}  // namespace

template <>
const GemmTable& kernel_table<GemmTable, CONVKIT_ISA_VARIANT>() {
  static constexpr GemmTable kTable = {{kKernels<float>, kKernels<double>}};
  return kTable;
}

}  // namespace convkit::detail
