#include "kernels/depthwise.h"

#include "kernels/depthwise_math.h"

namespace convkit::detail {
namespace {

constexpr bool is_max(TapOp r) { return r == TapOp::max || r == TapOp::max_plus; }
constexpr bool is_weighted(TapOp r) { return r == TapOp::products || r == TapOp::max_plus; }

template <TapOp R, class V>
CONVKIT_INLINE V take_tap(V result, V x, V w, double p) {
  if constexpr (R == TapOp::products) return mul_add(x, w, result);
  if constexpr (R == TapOp::sum) return result + x;
  if constexpr (R == TapOp::max) return max_or_nan(result, x);
  if constexpr (R == TapOp::max_plus) return max_or_nan(result, x + w);
  if constexpr (R == TapOp::squares) return mul_add(x, x, result);
  if constexpr (R == TapOp::powers) return result + power(abs(x), p);
}

/// A range of rows and channels. The first `done` lanes of each vector were computed earlier, and
/// keep their value.
struct Part {
  Offset row;
  Offset row_end;
  Offset channel;
  Offset channel_end;
  Offset done = 0;
};

/// Computes `part` in microtiles of `Rows` × `Vectors`. If too few rows are left for the last
/// microtile, it repeats its last row.
///
/// `IgnoresNan` selects a fast maximum that drops NaNs, which halves its work. It returns true if
/// it may have met one, and the caller must then use the exact path. It detects NaNs by summing its
/// inputs, which costs little because additions run on other execution units.
template <TapOp R, class V, int Rows, int Vectors, bool IgnoresNan = false>
[[gnu::noinline]] bool depthwise_microtiles(const Depthwise& depthwise, const Part part) {
  using T = Lane<V>;
  constexpr int kN = kWidth<V>;
  const Depthwise s = depthwise;
  const V low = splat<V>(static_cast<T>(s.low));
  const V high = splat<V>(static_cast<T>(s.high));
  const V scale = splat<V>(static_cast<T>(s.scale));
  V nan_probe[4] = {};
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
        if (R == TapOp::products && s.bias != nullptr)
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
        if constexpr (IgnoresNan) {
          for_tile<Rows * Vectors / 2, 1>([&](int pair, int) {
            V both[2];
            for_tile<2, 1>([&](int half, int) {
              const int m = (2 * pair + half) / Vectors;
              const int n = (2 * pair + half) % Vectors;
              both[half] = load<V>(x[m] + at + n * kN);
              results[m][n] = max(both[half], results[m][n]);
            });
            nan_probe[pair] += both[0] + both[1];
          });
        } else {
          for_tile<Rows, Vectors>([&](int m, int n) {
            results[m][n] = take_tap<R>(results[m][n], load<V>(x[m] + at + n * kN), w[n], s.p);
          });
        }
      }
      if (!IgnoresNan && s.accumulate) {
        for_tile<Rows, Vectors>([&](int m, int n) {
          results[m][n] = take_tap<is_max(R) ? TapOp::max : TapOp::sum>(
              results[m][n], load<V>(y[m] + c + n * kN), V{}, 0);
        });
      }
      if (s.finalize) {
        for_tile<Rows, Vectors>([&](int m, int n) {
          V& result = results[m][n];
          if constexpr (R == TapOp::products) result = min(max(result, low), high);
          if constexpr (R == TapOp::sum) result *= scale;
          if constexpr (R == TapOp::squares) result = sqrt(result);
          if constexpr (R == TapOp::powers) result = power(result, 1 / s.p);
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
  if constexpr (IgnoresNan) {
    const V total = nan_probe[0] + nan_probe[1] + nan_probe[2] + nan_probe[3];
    for (int i = 0; i < kN; ++i) suspect = suspect || is_nan(total[i]);
  }
  return suspect;
}

/// Computes as many of the part's leading channels as fill whole microtiles of this shape, and
/// removes them from `part`.
template <TapOp R, class V, int Rows, int Vectors>
CONVKIT_INLINE void depthwise_front(const Depthwise& s, Part& part) {
  constexpr Offset kStep = Vectors * kWidth<V>;
  const Part front = {part.row, part.row_end, part.channel,
                      part.channel_end - (part.channel_end - part.channel) % kStep};
  if (front.channel == front.channel_end || front.row == front.row_end) return;
  part.channel = front.channel_end;
  if constexpr (R == TapOp::max && Vectors > 1) {
    if (s.accumulate || depthwise_microtiles<R, V, Rows, Vectors, true>(s, front))
      depthwise_microtiles<R, V, 4, 1>(s, front);
  } else {
    depthwise_microtiles<R, V, Rows, Vectors>(s, front);
  }
}

template <TapOp R, class V>
void depthwise_channels(const Depthwise& s) {
  constexpr Offset kN = kWidth<V>;
  if constexpr (kN > 1) {
    if (s.channels < kN) {
      depthwise_channels<R, Narrower<V>>(s);
      return;
    }
  }
  // To keep the code small, only the common float32 reductions get the larger microtiles.
  constexpr bool kCommon =
      sizeof(Lane<V>) == 4 && (R == TapOp::products || R == TapOp::sum || R == TapOp::max);
  constexpr int kRows =
      kCommon || (kN > 1 && (R == TapOp::products || R == TapOp::squares)) ? 4 : 1;
  Part part = {0, s.rows, 0, s.channels};
  if constexpr (kCommon && kN == kLanes<float>) {
    // The rows of a microtile share only their weights. Without weights, or when only one or two
    // rows are left, as at corners, one long row is the better microtile: it needs the fewest
    // addresses.
    const Offset left_over = s.rows % kRows <= 2 ? s.rows % kRows : 0;
    Part lone = {is_weighted(R) ? s.rows - left_over : 0, s.rows, 0, s.channels};
    // Each shape is a pass over memory, so few channels take one whose width divides them.
    const Offset vectors = s.channels / kN;
    const auto suits = [&](int width) {
      return is_weighted(R) || vectors % width == 0 || vectors > 24;
    };
    if (suits(8)) depthwise_front<R, V, 1, is_weighted(R) ? 4 : 8>(s, lone);
    if constexpr (!is_weighted(R)) {
      if (suits(4)) depthwise_front<R, V, 2, 4>(s, lone);
      if constexpr (kN > 4) {
        if (vectors % 3 == 0 && lone.channel == 0) depthwise_front<R, V, 2, 3>(s, lone);
      }
    }
    depthwise_front<R, V, kRows, 2>(s, lone);
    Part tall = {0, lone.row, 0, s.channels};
    depthwise_front<R, V, kRows, 2>(s, tall);
    part.channel = is_weighted(R) ? s.channels - s.channels % (2 * kN) : lone.channel;
  }
  depthwise_front<R, V, kRows, 1>(s, part);
  // The last vector overlaps the one before, so nothing past the channels is touched.
  if (part.channel < s.channels)
    depthwise_microtiles<R, V, kRows, 1>(
        s, {0, s.rows, s.channels - kN, s.channels, part.channel + kN - s.channels});
}

template <class T>
void depthwise(const Depthwise& s) {
  using V = Vec<T>;
  constexpr void (*kKinds[])(const Depthwise&) = {
      depthwise_channels<TapOp::products, V>, depthwise_channels<TapOp::sum, V>,
      depthwise_channels<TapOp::max, V>,      depthwise_channels<TapOp::max_plus, V>,
      depthwise_channels<TapOp::squares, V>,  depthwise_channels<TapOp::powers, V>};
  kKinds[static_cast<int>(s.rule)](s);
}

}  // namespace

template <>
const DepthwiseTable& kernel_table<DepthwiseTable, CONVKIT_ISA_VARIANT>() {
  static constexpr DepthwiseTable kTable = {{depthwise<float>, depthwise<double>}};
  return kTable;
}

}  // namespace convkit::detail
