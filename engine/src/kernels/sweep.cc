#include "kernels/sweep.h"

#include "kernels/vec.h"
#include "kernels/vec_math.h"

namespace convkit::detail {
namespace {

/// `magnitude^p`, on a whole vector whatever the caller's width, so that it is compiled once.
template <class T>
[[gnu::noinline]] void raise(T* magnitudes, T p) {
  store(magnitudes, exp(log(load<Vec<T>>(magnitudes)) * p));
}

template <class V>
CONVKIT_INLINE V power(V magnitude, double p) {
  if (p == 1) return magnitude;
  Lane<V> lanes[kLanes<Lane<V>>] = {};
  store(lanes, magnitude);
  raise(lanes, static_cast<Lane<V>>(p));
  return load<V>(lanes);
}

constexpr bool is_max(Reduction r) { return r == Reduction::max || r == Reduction::max_plus; }
constexpr bool is_weighted(Reduction r) {
  return r == Reduction::products || r == Reduction::max_plus;
}

template <Reduction R, class V>
CONVKIT_INLINE V take_tap(V result, V x, V w, double p) {
  if constexpr (R == Reduction::products) return mul_add(x, w, result);
  if constexpr (R == Reduction::sum) return result + x;
  if constexpr (R == Reduction::max) return max_or_nan(result, x);
  if constexpr (R == Reduction::max_plus) return max_or_nan(result, x + w);
  if constexpr (R == Reduction::squares) return mul_add(x, x, result);
  if constexpr (R == Reduction::powers) return result + power(abs(x), p);
}

template <Reduction R, class V>
CONVKIT_INLINE V conclude(V result, const Sweep& s) {
  using T = Lane<V>;
  if constexpr (R == Reduction::products)
    return min(max(result, splat<V>(static_cast<T>(s.low))), splat<V>(static_cast<T>(s.high)));
  if constexpr (R == Reduction::sum) return result * static_cast<T>(s.scale);
  if constexpr (R == Reduction::squares) return sqrt(result);
  if constexpr (R == Reduction::powers) return power(result, 1 / s.p);
  return result;
}

/// Rows `[row, row_end)` and channels `[channel, channel_end)` in tiles of `Rows` × `Vectors`. A
/// short last tile repeats its last row. The first `done` lanes of each vector keep their old
/// value.
template <Reduction R, class V, int Rows, int Vectors>
[[gnu::noinline]] void sweep_tiles(const Sweep& sweep, Offset row, Offset row_end, Offset channel,
                                   Offset channel_end, Offset done) {
  using T = Lane<V>;
  constexpr int kN = kWidth<V>;
  const Sweep s = sweep;
  for (; row < row_end; row += Rows) {
    for (Offset c = channel; c < channel_end; c += Vectors * kN) {
      V results[Rows][Vectors];
      const T* x[Rows];
      for_tile<Rows, 1>([&](int m, int) {
        x[m] = reinterpret_cast<const T*>(s.x) + s.x_rows[lesser(row + m, row_end - 1)] + c;
      });
      for_tile<1, Vectors>([&](int, int n) {
        V start = splat<V>(is_max(R) ? -kInfinity<T> : 0);
        if (R == Reduction::products && s.bias != nullptr)
          start = load<V>(reinterpret_cast<const T*>(s.bias) + c + n * kN);
        for_tile<Rows, 1>([&](int m, int) { results[m][n] = start; });
      });
      CONVKIT_NO_UNROLL
      for (Offset t = 0; t < s.taps; ++t) {
        const Offset at = s.x_taps[t];
        V w[Vectors] = {};
        if constexpr (is_weighted(R)) {
          const T* weights = reinterpret_cast<const T*>(s.w) + s.w_taps[t] + c;
          for_tile<1, Vectors>([&](int, int n) { w[n] = load<V>(weights + n * kN); });
        }
        for_tile<Rows, Vectors>([&](int m, int n) {
          results[m][n] = take_tap<R>(results[m][n], load<V>(x[m] + at + n * kN), w[n], s.p);
        });
      }
      T* y[Rows];
      for_tile<Rows, 1>([&](int m, int) {
        y[m] = reinterpret_cast<T*>(s.y) + s.y_rows[lesser(row + m, row_end - 1)] + c;
      });
      if (s.accumulate) {
        for_tile<Rows, Vectors>([&](int m, int n) {
          results[m][n] = take_tap<is_max(R) ? Reduction::max : Reduction::sum>(
              results[m][n], load<V>(y[m] + n * kN), V{}, 0);
        });
      }
      if (s.conclude)
        for_tile<Rows, Vectors>(
            [&](int m, int n) { results[m][n] = conclude<R>(results[m][n], s); });
      if constexpr (Vectors == 1 && kN > 1) {
        if (done > 0) {
          for_tile<Rows, 1>([&](int m, int) {
            results[m][0] = iota<V>() < static_cast<T>(done) ? load<V>(y[m]) : results[m][0];
          });
        }
      }
      for_tile<Rows, Vectors>([&](int m, int n) { store(y[m] + n * kN, results[m][n]); });
    }
  }
}

/// The next narrower vector, for fewer channels than lanes. Two lanes are not worth their code.
template <class V>
using Narrower = Vec<Lane<V>, (sizeof(V) > 16 ? kWidth<V> / 2 : 1)>;

template <Reduction R, class V>
void sweep_channels(const Sweep& s) {
  constexpr Offset kN = kWidth<V>;
  if constexpr (kN > 1) {
    if (s.channels < kN) {
      sweep_channels<R, Narrower<V>>(s);
      return;
    }
  }
  // The common reductions in float32 get the larger tiles; the others stay small.
  constexpr bool kCommon = sizeof(Lane<V>) == 4 &&
                           (R == Reduction::products || R == Reduction::sum || R == Reduction::max);
  constexpr int kRows = kCommon || R == Reduction::products || R == Reduction::squares ? 4 : 1;
  Offset channel = 0;
  if constexpr (kCommon && kN == kLanes<float>) {
    // One or two rows left over, as at corners and in global pools, go four vectors at a time.
    const Offset fours = s.channels / (4 * kN) * (4 * kN);
    const Offset tall = s.rows % kRows <= 2 ? s.rows / kRows * kRows : s.rows;
    channel = s.channels / (2 * kN) * (2 * kN);
    if (tall > 0) sweep_tiles<R, V, kRows, 2>(s, 0, tall, 0, channel, 0);
    if (tall < s.rows && fours > 0) sweep_tiles<R, V, 1, 4>(s, tall, s.rows, 0, fours, 0);
    if (tall < s.rows && fours < channel)
      sweep_tiles<R, V, kRows, 2>(s, tall, s.rows, fours, channel, 0);
  }
  const Offset whole = s.channels / kN * kN;
  if (channel < whole) sweep_tiles<R, V, kRows, 1>(s, 0, s.rows, channel, whole, 0);
  // The last vector overlaps the one before, so nothing past the channels is touched.
  if (whole < s.channels)
    sweep_tiles<R, V, kRows, 1>(s, 0, s.rows, s.channels - kN, s.channels, whole + kN - s.channels);
}

template <class T>
void sweep(const Sweep& s) {
  using V = Vec<T>;
  constexpr void (*kKinds[])(const Sweep&) = {
      sweep_channels<Reduction::products, V>, sweep_channels<Reduction::sum, V>,
      sweep_channels<Reduction::max, V>,      sweep_channels<Reduction::max_plus, V>,
      sweep_channels<Reduction::squares, V>,  sweep_channels<Reduction::powers, V>};
  kKinds[static_cast<int>(s.reduction)](s);
}

/// Shares the gradient of one vector of one window among its taps, in the lanes that are `fresh`.
template <class V>
CONVKIT_INLINE void scatter_window(const Scatter& job, Offset row, Offset c, Bits<V> fresh) {
  using T = Lane<V>;
  const Sweep& s = job.sweep;
  const auto x = [&](Offset t) {
    return load<V>(reinterpret_cast<const T*>(s.x) + s.x_rows[row] + c + s.x_taps[t]);
  };
  T* target = reinterpret_cast<T*>(job.target) + job.target_rows[row] + c;
  const auto add = [&](Offset t, V share) {
    store(target + job.target_taps[t], load<V>(target + job.target_taps[t]) + share);
  };
  const V gradient = fresh ? load<V>(reinterpret_cast<const T*>(s.y) + s.y_rows[row] + c) : V{};
  if (s.reduction == Reduction::sum) {
    for (Offset t = 0; t < s.taps; ++t) add(t, gradient * static_cast<T>(s.scale));
  } else if (is_max(s.reduction)) {
    V best = splat<V>(-kInfinity<T>);
    Bits<V> winner = {};
    Bits<V> tap = {};
    for (Offset t = 0; t < s.taps; ++t, tap += 1) {
      V value = x(t);
      if (s.reduction == Reduction::max_plus)
        value += load<V>(reinterpret_cast<const T*>(s.w) + s.w_taps[t] + c);
      winner = (value > best) | (value != value) ? tap : winner;
      best = max_or_nan(best, value);
    }
    tap = Bits<V>{};
    for (Offset t = 0; t < s.taps; ++t, tap += 1) add(t, winner == tap ? gradient : V{});
  } else {
    // d/dx (Σ|x|^p)^(1/p) = sign(x) (|x| / norm)^(p - 1).
    const bool square = s.reduction == Reduction::squares;
    V total = {};
    for (Offset first = 0; first < s.taps; first += 1024) {
      V part = {};
      for (Offset t = first; t < lesser(first + 1024, s.taps); ++t)
        part += square ? x(t) * x(t) : power(abs(x(t)), s.p);
      total += part;
    }
    const V norm = square ? sqrt(total) : power(total, 1 / s.p);
    for (Offset t = 0; t < s.taps; ++t) {
      const V value = x(t);
      const V ratio = abs(value) / norm;
      const V slope = s.p == 1 ? value * 0 + 1 : power(ratio, s.p - 1);
      add(t, fresh & (value != 0) & (norm != 0) ? (value < 0 ? -slope : slope) * gradient : V{});
    }
  }
}

template <class V>
void scatter(const Scatter& scatter_job) {
  constexpr Offset kN = kWidth<V>;
  const Scatter job = scatter_job;
  const Offset channels = job.sweep.channels;
  if constexpr (kN > 1) {
    if (channels < kN) {
      scatter<Narrower<V>>(job);
      return;
    }
  }
  for (Offset row = 0; row < job.sweep.rows; ++row) {
    for (Offset c = 0; c < channels; c += kN) {
      const Offset at = lesser(c, channels - kN);
      scatter_window<V>(job, row, at, iota<V>() >= static_cast<Lane<V>>(c - at));
    }
  }
}

}  // namespace

template <>
const SweepTable& kernel_table<SweepTable, CONVKIT_SLOT>() {
  static constexpr SweepTable kTable = {
      {{sweep<float>, scatter<Vec<float>>}, {sweep<double>, scatter<Vec<double>>}}};
  return kTable;
}

}  // namespace convkit::detail
