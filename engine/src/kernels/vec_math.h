// The exponential and the logarithm of vectors, to within a few units in the last place.
#pragma once

#include "kernels/vec.h"

namespace convkit::detail {
namespace {

/// A constant in every lane. V8 builds a vector constant anew, in three instructions, wherever it
/// is used; one that the compiler cannot see through is made once, ahead of the loop. That takes a
/// sigmoid from 2.1 to 0.94 ns an element.
template <class V>
CONVKIT_INLINE V all(double value) {
  V v = splat<V>(static_cast<Lane<V>>(value));
#if defined(__wasm__)
  if constexpr (std::is_same_v<V, Vec<float>>) asm("" : "+r"(v));
#endif
  return v;
}

template <class T>
struct FloatFormat {
  static constexpr bool kDouble = sizeof(T) == 8;
  static constexpr int kMantissa = kDouble ? 52 : 23;
  static constexpr int kBias = kDouble ? 1023 : 127;
  /// Adding this rounds to a whole number, which then stands in the low bits of the sum.
  static constexpr T kRounder = static_cast<T>(kDouble ? 0x1.8p52 : 0x1.8p23);
  static constexpr T kSmallest = static_cast<T>(kDouble ? 0x1p-1022 : 0x1p-126);
  /// ln 2 in two parts; a product of the first with an exponent is exact.
  static constexpr T kLn2High = static_cast<T>(kDouble ? 0x1.62e42feep-1 : 0x1.62e4p-1);
  static constexpr T kLn2Low = static_cast<T>(kDouble ? 0x1.a39ef35793c76p-33 : 0x1.7f7d1cp-20);
};

/// `1 / From! + r / (From + 1)! + …`, up to the term that `|r| <= ln(2) / 2` needs.
template <int From, class V>
CONVKIT_INLINE V exp_series(V r) {
  using T = Lane<V>;
  constexpr int kLast = FloatFormat<T>::kDouble ? 12 : 6;
  constexpr T kTerm = [] {
    double term = 1;
    for (int i = 2; i <= From; ++i) term /= i;
    return static_cast<T>(term);
  }();
  if constexpr (From == kLast) {
    return all<V>(kTerm);
  } else {
    return mul_add(exp_series<From + 1>(r), r, all<V>(kTerm));
  }
}

/// Results too small for a normal number may be 0.
template <class V>
CONVKIT_INLINE V exp(V x) {
  using T = Lane<V>;
  using F = FloatFormat<T>;
  // x = n ln 2 + r. Scaling by 2^(n - 1) and then by 2 reaches both the largest number and
  // infinity.
  const V bounded = min(x, all<V>((F::kBias + 1.25) * 0.6931471805599453));
  const V rounded =
      mul_add(bounded, all<V>(1.4426950408889634), all<V>(F::kRounder + (F::kBias - 1)));
  const V n = rounded - all<V>(F::kRounder + (F::kBias - 1));
  const V r = mul_add(n, all<V>(-F::kLn2Low), mul_add(n, all<V>(-F::kLn2High), bounded));
  const V series = exp_series<0>(r);
  const V result = (series + series) * bit_cast<V>(bit_cast<Bits<V>>(rounded) << F::kMantissa);
  return x < all<V>((1.25 - F::kBias) * 0.6931471805599453) ? V{} : result;
}

/// Denormals count as 0. Without `Fused`, every instruction set gives the same bits.
template <bool Fused = true, class V>
CONVKIT_INLINE V log(V x) {
  const auto mul_add = [](V a, V b, V c) { return Fused ? isa::mul_add(a, b, c) : a * b + c; };
  using T = Lane<V>;
  using F = FloatFormat<T>;
  using I = Bits<V>;
  // x = m 2^e with m in [√½, √2), and ln m = 2 atanh(s) for s = (m - 1) / (m + 1).
  const I bits = bit_cast<I>(abs(x));
  const I e = (bits - bit_cast<I>(splat<V>(static_cast<T>(0.7071067811865476)))) >> F::kMantissa;
  const V m = bit_cast<V>(bits - (e << F::kMantissa));
  const V exponent = bit_cast<V>(bit_cast<I>(splat<V>(F::kRounder)) + e) - F::kRounder;
  const V s = (m - 1) / (m + 1);
  constexpr int kLast = F::kDouble ? 19 : 9;
  V series = splat<V>(T{2} / kLast);
  CONVKIT_UNROLL
  for (int k = kLast - 2; k > 0; k -= 2) {
    series = mul_add(series, s * s, splat<V>(T{2} / static_cast<T>(k)));
  }
  V result = mul_add(exponent, splat<V>(F::kLn2High), mul_add(series, s, exponent * F::kLn2Low));
  result = x < kInfinity<T> ? result : x;
  result = x < F::kSmallest ? splat<V>(-kInfinity<T>) : result;
  return x < 0 ? splat<V>(static_cast<T>(__builtin_nan(""))) : result;
}

}  // namespace
}  // namespace convkit::detail
