#include "kernels/depthwise.h"
#include "kernels/depthwise_math.h"

namespace convkit::detail {
namespace {

/// One vector of channels of one window. Lanes that are not `fresh` overlap the previous vector,
/// and have already received their gradient.
template <class V>
struct Taps {
  using T = Lane<V>;

  const ScatterJob& job;
  const T* input;
  T* target;
  Bits<V> fresh;

  [[nodiscard]] CONVKIT_INLINE V x(Offset t) const {
    return load<V>(input + job.depthwise.x_taps[t]);
  }
  CONVKIT_INLINE void give(Offset t, V share) const {
    T* to = target + job.target_taps[t];
    const V old = load<V>(to);
    store(to, fresh ? (job.add ? old + share : share) : old);
  }
};

template <class V>
CONVKIT_INLINE void give_to_largest(const Taps<V>& taps, V gradient, const Lane<V>* w) {
  const Depthwise& s = taps.job.depthwise;
  const auto value_at = [&](Offset t) {
    return w == nullptr ? taps.x(t) : taps.x(t) + load<V>(w + s.w_taps[t]);
  };
  V best = value_at(0);
  for (Offset t = 1; t < s.taps; ++t) best = max_or_nan(best, value_at(t));
  // The whole gradient goes to the first tap that equals the maximum. If the maximum is NaN, it
  // goes to the first NaN.
  for (Offset t = 0; t < s.taps; ++t) {
    const V value = value_at(t);
    const auto wins = (value == best) | is_nan(value);
    taps.give(t, wins ? gradient : V{});
    gradient = wins ? V{} : gradient;
  }
}

/// d/dx (Σ|x|^p)^(1/p) = sign(x) (|x| / norm)^(p - 1).
template <class V>
CONVKIT_INLINE void give_by_norm(const Taps<V>& taps, V gradient) {
  const Depthwise& s = taps.job.depthwise;
  const bool square = s.rule == TapOp::squares;
  V total = {};
  for (Offset first = 0; first < s.taps; first += 1024) {
    V part = {};
    for (Offset t = first; t < lesser(first + 1024, s.taps); ++t)
      part += square ? taps.x(t) * taps.x(t) : power(abs(taps.x(t)), s.p);
    total += part;
  }
  const V norm = square ? sqrt(total) : power(total, 1 / s.p);
  for (Offset t = 0; t < s.taps; ++t) {
    const V value = taps.x(t);
    const V derivative = s.p == 1 ? value * 0 + 1 : power(abs(value) / norm, s.p - 1);
    const auto shares = (value != 0) & (norm != 0);
    taps.give(t, shares ? (value < 0 ? -derivative : derivative) * gradient : V{});
  }
}

/// Calls `give(taps, gradient, channel)` for each vector of each window. The last vector overlaps
/// the one before.
template <class V, class Give>
CONVKIT_INLINE void for_each_vector(const ScatterJob& job, Give give) {
  using T = Lane<V>;
  constexpr Offset kN = kWidth<V>;
  const Depthwise& s = job.depthwise;
  for (Offset row = 0; row < s.rows; ++row) {
    const T* x = reinterpret_cast<const T*>(s.x) + s.x_rows[row];
    const T* dy = reinterpret_cast<const T*>(s.y) + s.y_rows[row];
    T* target = reinterpret_cast<T*>(job.target) + job.target_rows[row];
    for (Offset c = 0; c < s.channels; c += kN) {
      const Offset at = lesser(c, s.channels - kN);
      const Bits<V> fresh = iota<V>() >= static_cast<T>(c - at);
      give(Taps<V>{job, x + at, target + at, fresh}, load<V>(dy + at), at);
    }
  }
}

/// A fast path for the max pools that training uses most: windows that do not overlap, whole
/// vectors of channels, and `Count` taps that stay in registers.
template <class V, int Count>
[[gnu::noinline]] void scatter_few(const ScatterJob& job) {
  using T = Lane<V>;
  const Depthwise s = job.depthwise;
  Offset x_taps[Count];
  Offset target_taps[Count];
  for_tile<Count, 1>([&](int t, int) {
    x_taps[t] = s.x_taps[t];
    target_taps[t] = job.target_taps[t];
  });
  for (Offset row = 0; row < s.rows; ++row) {
    const T* x = reinterpret_cast<const T*>(s.x) + s.x_rows[row];
    const T* dy = reinterpret_cast<const T*>(s.y) + s.y_rows[row];
    T* target = reinterpret_cast<T*>(job.target) + job.target_rows[row];
    CONVKIT_NO_UNROLL
    for (Offset c = 0; c < s.channels; c += kWidth<V>) {
      V values[Count];
      for_tile<Count, 1>([&](int t, int) { values[t] = load<V>(x + c + x_taps[t]); });
      V best = values[0];
      for_tile<Count - 1, 1>([&](int t, int) { best = max_or_nan(best, values[t + 1]); });
      auto gradient = bit_cast<Bits<V>>(load<V>(dy + c));
      for_tile<Count, 1>([&](int t, int) {
        const Bits<V> share =
            t + 1 == Count ? gradient : gradient & ((values[t] == best) | is_nan(values[t]));
        store(target + c + target_taps[t], bit_cast<V>(share));
        gradient ^= share;
      });
    }
  }
}

template <class V>
void scatter(const ScatterJob& given) {
  using T = Lane<V>;
  const ScatterJob job = given;
  const Depthwise& s = job.depthwise;
  if constexpr (kWidth < V >> 1) {
    if (s.channels < kWidth<V>) {
      scatter<Narrower<V>>(job);
      return;
    }
  }
  if constexpr (std::is_same_v<V, Vec<float>>) {
    if (s.rule == TapOp::max && !job.add && s.channels % kWidth<V> == 0 &&
        (s.taps == 4 || s.taps == 8)) {
      (s.taps == 4 ? scatter_few<V, 4> : scatter_few<V, 8>)(job);
      return;
    }
  }
  for_each_vector<V>(job, [&](const Taps<V>& taps, V gradient, Offset channel) {
    if (s.rule == TapOp::sum) {
      for (Offset t = 0; t < s.taps; ++t) taps.give(t, gradient * static_cast<T>(s.scale));
    } else if (s.rule == TapOp::squares || s.rule == TapOp::powers) {
      give_by_norm(taps, gradient);
    } else {
      give_to_largest(taps, gradient,
                      s.w == nullptr ? nullptr : reinterpret_cast<const T*>(s.w) + channel);
    }
  });
}

}  // namespace

template <>
const ScatterTable& kernel_table<ScatterTable, CONVKIT_ISA_VARIANT>() {
  static constexpr ScatterTable kTable = {{scatter<Vec<float>>, scatter<Vec<double>>}};
  return kTable;
}

}  // namespace convkit::detail
