#include "kernels/sweep.h"

#include "kernels/sweep_math.h"

namespace convkit::detail {
namespace {

constexpr bool is_max(TapRule r) { return r == TapRule::max || r == TapRule::max_plus; }
constexpr bool is_weighted(TapRule r) { return r == TapRule::products || r == TapRule::max_plus; }

template <TapRule R, class V>
CONVKIT_INLINE V take_tap(V result, V x, V w, double p) {
  if constexpr (R == TapRule::products) return mul_add(x, w, result);
  if constexpr (R == TapRule::sum) return result + x;
  if constexpr (R == TapRule::max) return max_or_nan(result, x);
  if constexpr (R == TapRule::max_plus) return max_or_nan(result, x + w);
  if constexpr (R == TapRule::squares) return mul_add(x, x, result);
  if constexpr (R == TapRule::powers) return result + power(abs(x), p);
}

/// A part of a sweep. The first `done` lanes of each vector keep their old value.
struct Part {
  Offset row;
  Offset row_end;
  Offset channel;
  Offset channel_end;
  Offset done = 0;
};

/// Sweeps in tiles of `Rows` × `Vectors`. A short last tile repeats its last row.
///
/// A `Hasty` maximum drops NaNs, which halves its work, and returns whether it may have met one. It
/// learns that from a sum of its inputs, which other units of the processor take meanwhile.
template <TapRule R, class V, int Rows, int Vectors, bool Hasty = false>
[[gnu::noinline]] bool sweep_tiles(const Sweep& sweep, const Part part) {
  using T = Lane<V>;
  constexpr int kN = kWidth<V>;
  const Sweep s = sweep;
  const V low = splat<V>(static_cast<T>(s.low));
  const V high = splat<V>(static_cast<T>(s.high));
  const V scale = splat<V>(static_cast<T>(s.scale));
  V witness[4] = {};
  for (Offset row = part.row; row < part.row_end; row += Rows) {
    const T* x[Rows];
    T* y[Rows];
    for_tile<Rows, 1>([&](int m, int) {
      const Offset own = m == 0 ? row : lesser(row + m, part.row_end - 1);
      x[m] = reinterpret_cast<const T*>(s.x) + s.x_rows[own];
      y[m] = reinterpret_cast<T*>(s.y) + s.y_rows[own];
    });
    for (Offset c = part.channel; c < part.channel_end; c += Vectors * kN) {
      V results[Rows][Vectors];
      for_tile<1, Vectors>([&](int, int n) {
        V start = splat<V>(is_max(R) ? -kInfinity<T> : 0);
        if (R == TapRule::products && s.bias != nullptr)
          start = load<V>(reinterpret_cast<const T*>(s.bias) + c + n * kN);
        for_tile<Rows, 1>([&](int m, int) { results[m][n] = start; });
      });
      CONVKIT_NO_UNROLL
      for (Offset t = 0; t < s.taps; ++t) {
        const Offset at = s.x_taps[t] + c;
        V w[Vectors] = {};
        if constexpr (is_weighted(R)) {
          const T* weights = reinterpret_cast<const T*>(s.w) + s.w_taps[t] + c;
          for_tile<1, Vectors>([&](int, int n) { w[n] = load<V>(weights + n * kN); });
        }
        if constexpr (Hasty) {
          for_tile<Rows, Vectors / 2>([&](int m, int pair) {
            const V first = load<V>(x[m] + at + 2 * pair * kN);
            const V second = load<V>(x[m] + at + (2 * pair + 1) * kN);
            witness[m * Vectors / 2 + pair] += first + second;
            results[m][2 * pair] = max(first, results[m][2 * pair]);
            results[m][2 * pair + 1] = max(second, results[m][2 * pair + 1]);
          });
        } else {
          for_tile<Rows, Vectors>([&](int m, int n) {
            results[m][n] = take_tap<R>(results[m][n], load<V>(x[m] + at + n * kN), w[n], s.p);
          });
        }
      }
      if (!Hasty && s.accumulate) {
        for_tile<Rows, Vectors>([&](int m, int n) {
          results[m][n] = take_tap<is_max(R) ? TapRule::max : TapRule::sum>(
              results[m][n], load<V>(y[m] + c + n * kN), V{}, 0);
        });
      }
      if (s.conclude) {
        for_tile<Rows, Vectors>([&](int m, int n) {
          V& result = results[m][n];
          if constexpr (R == TapRule::products) result = min(max(result, low), high);
          if constexpr (R == TapRule::sum) result *= scale;
          if constexpr (R == TapRule::squares) result = sqrt(result);
          if constexpr (R == TapRule::powers) result = power(result, 1 / s.p);
        });
      }
      if (Vectors == 1 && part.done > 0) {
        for_tile<Rows, 1>([&](int m, int) {
          results[m][0] = iota<V>() < static_cast<T>(part.done) ? load<V>(y[m] + c) : results[m][0];
        });
      }
      for_tile<Rows, Vectors>([&](int m, int n) { store(y[m] + c + n * kN, results[m][n]); });
    }
  }
  bool suspect = false;
  if constexpr (Hasty) {
    const V total = witness[0] + witness[1] + witness[2] + witness[3];
    for (int i = 0; i < kN; ++i) suspect = suspect || is_nan(total[i]);
  }
  return suspect;
}

/// Sweeps as many of the part's first channels as fill tiles of this shape, and takes them off it.
template <TapRule R, class V, int Rows, int Vectors>
CONVKIT_INLINE void sweep_front(const Sweep& s, Part& part) {
  constexpr Offset kStep = Vectors * kWidth<V>;
  const Part front = {part.row, part.row_end, part.channel,
                      part.channel_end - (part.channel_end - part.channel) % kStep};
  if (front.channel == front.channel_end || front.row == front.row_end) return;
  part.channel = front.channel_end;
  if constexpr (R == TapRule::max && Vectors > 1) {
    if (s.accumulate || sweep_tiles<R, V, Rows, Vectors, true>(s, front))
      sweep_tiles<R, V, 4, 1>(s, front);
  } else {
    sweep_tiles<R, V, Rows, Vectors>(s, front);
  }
}

template <TapRule R, class V>
void sweep_channels(const Sweep& s) {
  constexpr Offset kN = kWidth<V>;
  if constexpr (kN > 1) {
    if (s.channels < kN) {
      sweep_channels<R, Narrower<V>>(s);
      return;
    }
  }
  // The common reductions in float32 get the larger tiles; the others stay small.
  constexpr bool kCommon =
      sizeof(Lane<V>) == 4 && (R == TapRule::products || R == TapRule::sum || R == TapRule::max);
  constexpr int kRows = kCommon || R == TapRule::products || R == TapRule::squares ? 4 : 1;
  Part part = {0, s.rows, 0, s.channels};
  if constexpr (kCommon && kN == kLanes<float>) {
    // Rows share nothing but weights. So without those, and where one or two are left over, as at
    // corners, a tile is one long row, which needs the fewest addresses.
    const Offset left_over = s.rows % kRows <= 2 ? s.rows % kRows : 0;
    Part lone = {is_weighted(R) ? s.rows - left_over : 0, s.rows, 0, s.channels};
    sweep_front<R, V, 1, is_weighted(R) ? 4 : 8>(s, lone);
    if constexpr (!is_weighted(R)) sweep_front<R, V, 2, 4>(s, lone);
    sweep_front<R, V, kRows, 2>(s, lone);
    Part tall = {0, lone.row, 0, s.channels};
    sweep_front<R, V, kRows, 2>(s, tall);
    part.channel = s.channels - s.channels % (2 * kN);
  }
  sweep_front<R, V, kRows, 1>(s, part);
  // The last vector overlaps the one before, so nothing past the channels is touched.
  if (part.channel < s.channels)
    sweep_tiles<R, V, kRows, 1>(
        s, {0, s.rows, s.channels - kN, s.channels, part.channel + kN - s.channels});
}

template <class T>
void sweep(const Sweep& s) {
  using V = Vec<T>;
  constexpr void (*kKinds[])(const Sweep&) = {
      sweep_channels<TapRule::products, V>, sweep_channels<TapRule::sum, V>,
      sweep_channels<TapRule::max, V>,      sweep_channels<TapRule::max_plus, V>,
      sweep_channels<TapRule::squares, V>,  sweep_channels<TapRule::powers, V>};
  kKinds[static_cast<int>(s.rule)](s);
}

}  // namespace

template <>
const SweepTable& kernel_table<SweepTable, CONVKIT_SLOT>() {
  static constexpr SweepTable kTable = {{sweep<float>, sweep<double>}};
  return kTable;
}

}  // namespace convkit::detail
