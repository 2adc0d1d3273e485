#include "kernels/winograd.h"

#include "kernels/vec.h"

namespace convkit::detail {
namespace {

/// A tile is transformed a cache line of channels at a time, in a buffer of `[A][A][A]` lines.
template <class T>
constexpr Offset kLine = 64 / sizeof(T);

/// The coefficients of `Π (z - p²)` over the pairs, less pair `skip`, lowest first.
struct Polynomial {
  double of[4] = {1};
};
consteval Polynomial product_of_pairs(int pairs, int skip) {
  Polynomial result;
  for (int i = 0; i < pairs; ++i) {
    if (i == skip) continue;
    const double p = kWinogradPairs[pairs - 1][i];
    for (int k = 3; k >= 0; --k)
      result.of[k] = (k > 0 ? result.of[k - 1] : 0) - p * p * result.of[k];
  }
  return result;
}

/// `sum + factor * v`, without the multiplication where the factor is ±1.
template <class V>
CONVKIT_INLINE V add_multiple(V sum, V v, double factor) {
  using T = Lane<V>;
  const auto near = [&](double value) { return factor - value < 1e-15 && value - factor < 1e-15; };
  if (near(1)) return sum + v;
  if (near(-1)) return sum - v;
  return mul_add(v, splat<V>(static_cast<T>(factor)), sum);
}

/// `Σ of[k] * d[2 k]`, for the polynomial of all pairs but `Skip`.
template <int Pairs, int Skip, class V>
CONVKIT_INLINE V combine(const V* d) {
  constexpr Polynomial kPolynomial = product_of_pairs(Pairs, Skip);
  constexpr int kDegree = Skip < 0 ? Pairs : Pairs - 1;
  V sum = d[2 * kDegree];
  CONVKIT_UNROLL
  for (int k = 0; k < kDegree; ++k) sum = add_multiple(sum, d[2 * k], kPolynomial.of[k]);
  return sum;
}

/// Point `p` is the inputs weighted by the polynomial whose roots are the other points.
template <int A, int Pair = 0, class V>
CONVKIT_INLINE void store_points(const V* d, Lane<V>* to, Offset step) {
  constexpr int kPairs = A / 2 - 1;
  if constexpr (Pair == 0) {
    store(to, combine<kPairs, -1>(d));
    store(to + (A - 1) * step, combine<kPairs, -1>(d + 1));
  }
  if constexpr (Pair < kPairs) {
    constexpr double kP = kWinogradPairs[kPairs - 1][Pair];
    const V odd = combine<kPairs, Pair>(d + 1);
    const V even = combine<kPairs, Pair>(d + 2);
    store(to + (2 * Pair + 1) * step, add_multiple(even, odd, kP));
    store(to + (2 * Pair + 2) * step, add_multiple(even, odd, -kP));
    store_points<A, Pair + 1>(d, to, step);
  }
}

/// `count` lines of `A` values, each `width` elements wide.
struct Lines {
  Offset count;
  Offset from_line;
  Offset from_step;
  Offset to_line;
  Offset to_step;
  Offset width;
};

template <class T, int A>
CONVKIT_INLINE void lines_to_points(const T* from, T* to, const Lines lines) {
  using V = Vec<T>;
  CONVKIT_NO_UNROLL
  for (Offset line = 0; line < lines.count; ++line) {
    CONVKIT_NO_UNROLL
    for (Offset c = 0; c < lines.width; c += kLanes<T>) {
      const T* in = from + line * lines.from_line + c;
      V d[A];
      for_tile<A, 1>([&](int i, int) { d[i] = load<V>(in + i * lines.from_step); });
      store_points<A>(d, to + line * lines.to_line + c, lines.to_step);
    }
  }
}

/// Copies a plane of a tile that crosses the image's edge, or the end of its memory, with zeros.
template <class T, int A>
[[gnu::noinline]] void gather_plane(const Tile& tile, Offset origin, bool exists, Offset width,
                                    T* to) {
  using V = Vec<T>;
  const TileAxis h = tile.axes[1];
  const TileAxis w = tile.axes[2];
  const auto* image = reinterpret_cast<const T*>(tile.image);
  const Offset readable = tile.readable;
  const Offset reach = (width + kLanes<T> - 1) / kLanes<T> * kLanes<T>;
  const auto put = [&](T* line, auto value) {
    for_tile<kLine<T> / kLanes<T>, 1>([&](int c, int) {
      if (c == 0 || c * kLanes<T> < width) store(line + c * kLanes<T>, value(c * kLanes<T>));
    });
  };
  for (Offset i = 0; i < h.size; ++i, to += A * kLine<T>) {
    const bool row = exists && i >= h.begin && i < h.end;
    CONVKIT_NO_UNROLL
    for (Offset j = 0; j < A; ++j) {
      const bool inside = row && j >= w.begin && j < w.end;
      const Offset at = origin + i * h.step + j * w.step;
      if (inside && at + reach <= readable) {
        put(to + j * kLine<T>, [&](int c) { return load<V>(image + at + c); });
      } else {
        put(to + j * kLine<T>, [](int) { return V{}; });
        if (inside) copy_few<kLine<T>>(to + j * kLine<T>, image + at, width);
      }
    }
  }
}

template <class T, int A>
void to_points(const Tile& tile) {
  constexpr Offset kL = kLine<T>;
  constexpr Offset kPlane = A * A * kL;
  alignas(64) T buffer[(A < 8 ? A : 1) * kPlane];
  const TileAxis d = tile.axes[0];
  const TileAxis h = tile.axes[1];
  const TileAxis w = tile.axes[2];
  const Offset step = tile.point_step;
  const auto forward = [](const TileAxis& axis) {
    return axis.step > 0 ? (axis.end - 1) * axis.step : 0;
  };
  bool inside = h.begin == 0 && h.end == h.size && w.begin == 0 && w.end == A;
  if (inside && tile.channels % kLanes<T> != 0) {
    inside = tile.origin + forward(d) + forward(h) + forward(w) + tile.channels + kLanes<T> <=
             tile.readable;
  }
  for (Offset c = 0; c < tile.channels; c += kL) {
    const Offset width = lesser(kL, tile.channels - c);
    T* points = reinterpret_cast<T*>(tile.points) + c;
    for (Offset z = 0; z < d.size; ++z) {
      T* plane = buffer + z * kPlane;
      const bool exists = z >= d.begin && z < d.end;
      const bool direct = inside && exists;
      const Offset origin = tile.origin + z * d.step + c;
      if (!direct) gather_plane<T, A>(tile, origin, exists, width, plane);
      if (!exists && tile.rank == 3) continue;
      const T* from = direct ? reinterpret_cast<const T*>(tile.image) + origin : plane;
      if (tile.rank == 1) {
        lines_to_points<T, A>(from, points, {1, 0, direct ? w.step : kL, 0, step, width});
        continue;
      }
      lines_to_points<T, A>(from, plane,
                            {A, direct ? h.step : A * kL, direct ? w.step : kL, A * kL, kL, width});
      const bool last = tile.rank == 2;
      lines_to_points<T, A>(plane, last ? points : plane,
                            {A, kL, A * kL, last ? step : kL, A * (last ? step : kL), width});
    }
    if constexpr (A < 8) {
      if (tile.rank == 3)
        lines_to_points<T, A>(buffer, points, {A * A, kL, kPlane, step, A * A * step, width});
    }
  }
}

consteval double raised(double p, int exponent) {
  return exponent == 0 ? 1 : p * raised(p, exponent - 1);
}

/// Output `J` is `Σ p^J m[p]`; the point at infinity goes to the last of the `count` outputs.
template <int A, int J = 0, class V, class Emit>
CONVKIT_INLINE void emit_outputs(const V* m, Offset count, Emit emit) {
  constexpr int kPairs = A / 2 - 1;
  constexpr double kPowers[3] = {raised(kWinogradPairs[kPairs - 1][0], J),
                                 raised(kWinogradPairs[kPairs - 1][1], J),
                                 raised(kWinogradPairs[kPairs - 1][2], J)};
  // `m` holds each pair's sum and difference.
  V y = J == 0 ? m[0] + m[1] : m[1 + J % 2] * static_cast<Lane<V>>(kPowers[0]);
  CONVKIT_UNROLL
  for (int i = 1; i < kPairs; ++i) y = add_multiple(y, m[2 * i + 1 + J % 2], kPowers[i]);
  if constexpr (J < A - 2) {
    if (J == 0 || J + 1 < count) {
      emit(J, y);
      emit_outputs<A, J + 1>(m, count, emit);
      return;
    }
  }
  emit(J, y + m[A - 1]);
}

template <int A, class V, class Emit>
CONVKIT_INLINE void line_from_points(const Lane<V>* from, Offset step, Offset count, Emit emit) {
  V m[A];
  m[0] = load<V>(from);
  for_tile<A / 2 - 1, 1>([&](int i, int) {
    const V plus = load<V>(from + (2 * i + 1) * step);
    const V minus = load<V>(from + (2 * i + 2) * step);
    m[2 * i + 1] = plus + minus;
    m[2 * i + 2] = plus - minus;
  });
  m[A - 1] = load<V>(from + (A - 1) * step);
  emit_outputs<A>(m, count, emit);
}

/// `count` lines of points, `line` apart, each to `outputs` values in the buffer, `ToStep` apart.
template <class T, int A, Offset ToStep>
CONVKIT_INLINE void lines_from_points(const T* from, Offset count, Offset line, Offset outputs,
                                      Offset width, T* to) {
  using V = Vec<T>;
  CONVKIT_NO_UNROLL
  for (Offset i = 0; i < count; ++i) {
    CONVKIT_NO_UNROLL
    for (Offset c = 0; c < width; c += kLanes<T>) {
      T* out = to + i * kLine<T> + c;
      line_from_points<A, V>(from + i * line + c, count * line, outputs,
                             [&](int j, V y) { store(out + j * ToStep, y); });
    }
  }
}

/// The last axis of one plane, with bias and clamp, into the image.
template <class T, int A>
CONVKIT_INLINE void store_plane(const Tile& tile, const T* from, Offset step, Offset origin,
                                Offset channel, Offset width) {
  using V = Vec<T>;
  const TileAxis h = tile.axes[1];
  const TileAxis w = tile.axes[2];
  const V low = splat<V>(static_cast<T>(tile.low));
  const V high = splat<V>(static_cast<T>(tile.high));
  auto* image = reinterpret_cast<T*>(tile.image);
  const bool clamp = tile.clamp;
  for (Offset next = 0; next < width; next += kLanes<T>) {
    // The last vector overlaps the one before, if there is one.
    const Offset c = next == 0 ? 0 : lesser(next, width - kLanes<T>);
    const V bias = load<V>(reinterpret_cast<const T*>(tile.bias) + channel + c);
    const bool whole = w.begin == 0 && w.end == w.size && c + kLanes<T> <= width;
    CONVKIT_NO_UNROLL
    for (Offset i = h.begin; i < h.end; ++i) {
      const Offset at = origin + i * h.step + channel + c;
      alignas(64) T spare[A * kLanes<T>];
      T* to = whole ? image + at : spare;
      const Offset to_step = whole ? w.step : kLanes<T>;
      line_from_points<A, V>(from + i * A * step + c, step, w.size, [&](int j, V y) {
        store(to + j * to_step, clamp ? min(max(y + bias, low), high) : y + bias);
      });
      if (whole) continue;
      const Offset count = lesser<Offset>(width - c, kLanes<T>);
      for (Offset j = w.begin; j < w.end; ++j)
        copy_few<kLanes<T>>(image + at + j * w.step, spare + j * kLanes<T>, count);
    }
  }
}

template <class T, int A>
void from_points(const Tile& tile) {
  constexpr Offset kL = kLine<T>;
  constexpr Offset kPlane = A * A * kL;
  alignas(64) T buffer[(A < 8 ? A : 1) * kPlane];
  const TileAxis d = tile.axes[0];
  for (Offset c = 0; c < tile.channels; c += kL) {
    const Offset width = lesser(kL, tile.channels - c);
    const T* points = reinterpret_cast<const T*>(tile.points) + c;
    if constexpr (A < 8) {
      if (tile.rank == 3)
        lines_from_points<T, A, kPlane>(points, A * A, tile.point_step, d.size, width, buffer);
    }
    for (Offset z = d.begin; z < d.end; ++z) {
      T* plane = buffer + z * kPlane;
      if (tile.rank > 1) {
        lines_from_points<T, A, A * kL>(tile.rank == 2 ? points : plane, A,
                                        tile.rank == 2 ? tile.point_step : kL, tile.axes[1].size,
                                        width, plane);
      }
      store_plane<T, A>(tile, tile.rank == 1 ? points : plane,
                        tile.rank == 1 ? tile.point_step : kL, tile.origin + z * d.step, c, width);
    }
  }
}

}  // namespace

template <>
const WinogradTable& kernel_table<WinogradTable, CONVKIT_SLOT>() {
  // float64 has 6 points alone, for the size of the code.
  static constexpr WinogradTable kTable = {{
      {{to_points<float, 4>, to_points<float, 6>, to_points<float, 8>},
       {from_points<float, 4>, from_points<float, 6>, from_points<float, 8>}},
      {{nullptr, to_points<double, 6>, nullptr}, {nullptr, from_points<double, 6>, nullptr}},
  }};
  return kTable;
}

}  // namespace convkit::detail
