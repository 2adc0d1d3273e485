// The activations and other element-wise functions of vectors.
#pragma once

#include "kernels/vec_math.h"

namespace convkit::detail {
namespace {

template <class V>
constexpr bool kIsDouble = sizeof(Lane<V>) == 8;

template <class V, class Mask>
CONVKIT_INLINE V where_else_zero(Mask mask, V v) {
  return bit_cast<V>(bit_cast<Bits<V>>(mask) & bit_cast<Bits<V>>(v));
}

/// `v`, negated where `sign` is negative.
template <class V>
CONVKIT_INLINE V with_sign(V v, V sign) {
  return bit_cast<V>(bit_cast<Bits<V>>(v) ^ bit_cast<Bits<V>>(sign) ^ bit_cast<Bits<V>>(abs(sign)));
}

/// The polynomial with the given terms, lowest first.
template <class V, class... Rest>
CONVKIT_INLINE V polynomial([[maybe_unused]] V x, double first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return all<V>(first);
  } else {
    return mul_add(polynomial(x, rest...), x, all<V>(first));
  }
}

// One copy of each serves all the float64 functions, where size matters more than a call.
[[gnu::noinline]] inline Vec<double> exp_double(Vec<double> x) { return exp(x); }
[[gnu::noinline]] inline Vec<double> log_double(Vec<double> x) { return log(x); }

template <class V>
CONVKIT_INLINE V precise_exp(V x) {
  if constexpr (kIsDouble<V>) {
    return exp_double(x);
  } else {
    return exp(x);
  }
}

template <class V>
CONVKIT_INLINE V precise_log(V x) {
  if constexpr (kIsDouble<V>) {
    return log_double(x);
  } else {
    return log(x);
  }
}

/// `exp(factor * x) + term` for activations. In float32 the exponential is good to
/// `2e-7 + 1e-7 |factor x|`, 0 below 2^-126.5 and infinite above 2^127.5.
template <class V>
CONVKIT_INLINE V quick_exp(V x, double factor, double term = 0) {
  if constexpr (kIsDouble<V>) {
    return exp_double(x * factor) + term;
  } else {
    const double scale = factor * 1.4426950408889634;
    const V bounded = min(max(x, all<V>((scale > 0 ? -127 : 128) / scale)),
                          all<V>((scale > 0 ? 128 : -127) / scale));
    const V rounder = all<V>(FloatFormat<float>::kRounder + 127);
    const V rounded = mul_add(bounded, all<V>(scale), rounder);
    const V f = mul_add(bounded, all<V>(scale), rounder - rounded);
    // A Chebyshev fit of 2^f on [-1/2, 1/2]. Its latency bounds the loop, so it is summed in pairs.
    const V high = mul_add(polynomial(f, 0.00966636852, 0.00133813025), f * f,
                           polynomial(f, 0.24022349, 0.0555038101));
    const V fraction = mul_add(high, f * f, polynomial(f, 1, 0.693147181));
    return mul_add(fraction, bit_cast<V>(bit_cast<Bits<V>>(rounded) << 23), all<V>(term));
  }
}

/// `exp(x) - 1` for `x <= 0`, accurate near 0 too.
template <class V>
CONVKIT_INLINE V exp_minus_one(V x) {
  using F = FloatFormat<Lane<V>>;
  const V bounded = max(x, all<V>(-40));
  const V rounder = all<V>(F::kRounder + F::kBias);
  const V rounded = mul_add(bounded, all<V>(1.4426950408889634), rounder);
  const V r = mul_add(rounded - rounder, all<V>(-0.6931471805599453), bounded);
  const V scale = bit_cast<V>(bit_cast<Bits<V>>(rounded) << F::kMantissa);
  return mul_add(exp_series<1>(r), r * scale, scale - all<V>(1));
}

template <class V>
CONVKIT_INLINE V tanh(V x) {
  const V e = exp_minus_one(abs(x) * all<V>(-2));
  return with_sign(abs(e / (e + all<V>(2))), x);
}

/// `numerator * sigmoid(factor * x)`.
template <class V>
CONVKIT_INLINE V times_sigmoid(V numerator, V x, double factor = 1) {
  return numerator / quick_exp(x, -factor, 1);
}

constexpr double kRootHalf = 0.7071067811865476;

/// `erfc(x)` for `x >= 0`, from a Chebyshev fit of `erfc(x) exp(x²)` over `(x - 3) / (x + 3)`.
[[gnu::noinline]] inline Vec<double> erfc_double(Vec<double> x) {
  static constexpr double kTerms[] = {
      -7.642838114349331e-09,  -8.860905866493273e-08,  -3.438822200451588e-07,
      -3.2036960906755857e-07, 1.290841163340267e-06,   2.1529496937609404e-06,
      -7.975647495973666e-06,  -1.2867852531613508e-05, 6.40540825988748e-05,
      4.525590519702439e-05,   -0.0005970615582760439,  0.0007077464312659461,
      0.00426913630567601,     -0.02439249932002355,    0.07166583719885529,
      -0.1501159365007229,     0.24560380171231996,     -0.32623356004303766,
      0.17900115118138998};
  using V = Vec<double>;
  x = min(x, all<V>(30));
  const V t = (x - 3) / (x + 3);
  V sum = {};
  for (const double term : kTerms) sum = mul_add(sum, t, splat<V>(term));
  return sum * exp_double(-x * x);
}

/// `numerator * erfc(k * x) / 2` for `x >= 0`. In float32 this is formula 7.1.28 of Abramowitz and
/// Stegun's Handbook of Mathematical Functions, with an absolute error of 3e-7 before rounding.
template <class V>
CONVKIT_INLINE V times_tail(V numerator, V x, double k) {
  if constexpr (kIsDouble<V>) {
    return numerator * 0.5 * erfc_double(x * k);
  } else {
    const double k2 = k * k;
    V p =
        polynomial(x, 1, 0.0705230784 * k, 0.0422820123 * k2, 0.0092705272 * k2 * k,
                   0.0001520143 * k2 * k2, 0.0002765672 * k2 * k2 * k, 0.0000430638 * k2 * k2 * k2);
    p *= p;
    p *= p;
    p *= p;
    return numerator / ((p + p) * p);
  }
}

template <class V>
CONVKIT_INLINE V erf(V x) {
  // The difference from 1 loses the digits of a small result, so a Taylor series gives those.
  const V near =
      x * polynomial(x * x, 1.1283791670955126, -0.37612638903183754, 0.11283791670955126,
                     -0.026866170645131252, 0.005223977625442188, -0.0008548327023450852);
  const V far = with_sign(1 - times_tail(all<V>(2), abs(x), 1), x);
  return abs(x) < all<V>(kIsDouble<V> ? 0.08 : 0.6) ? near : far;
}

template <class V>
CONVKIT_INLINE V gelu(V x) {
  const V size = min(abs(x), all<V>(64));
  return max(x, V{}) - times_tail(size, size, kRootHalf);
}

template <class V>
CONVKIT_INLINE V gelu_derivative(V x) {
  const V tail = times_tail(all<V>(1), abs(x), kRootHalf);
  return mul_add(x * all<V>(0.3989422804014327), quick_exp(x * x, -0.5), x > 0 ? 1 - tail : tail);
}

// The tanh form of GELU is `x * sigmoid(kGeluScale * (x + kGeluCubic * x³))`.
constexpr double kGeluScale = 1.5957691216057308;
constexpr double kGeluCubic = 0.044715;

template <class V>
CONVKIT_INLINE V times_gelu_gate(V numerator, V x) {
  return times_sigmoid(numerator, x * polynomial(x * x, 1, kGeluCubic), kGeluScale);
}

template <class V>
CONVKIT_INLINE V gelu_tanh_derivative(V x) {
  const V gate = times_gelu_gate(all<V>(1), x);
  const V inner = polynomial(x * x, kGeluScale, 3 * kGeluScale * kGeluCubic);
  return mul_add(gate * (1 - gate) * x, inner, gate);
}

template <class V>
CONVKIT_INLINE V softplus(V x) {
  // log(1 + u) = 2 atanh(s) for s = u / (2 + u), which is at most 1/3.
  const V u = quick_exp(abs(x), -1);
  const V s = u / (u + 2);
  V series = {};
  for (int k = kIsDouble<V> ? 31 : 13; k > 0; k -= 2) {
    series = mul_add(series, s * s, splat<V>(2 / static_cast<Lane<V>>(k)));
  }
  return mul_add(series, s, max(x, V{}));
}

template <class V>
CONVKIT_INLINE V mish(V x) {
  // tanh(log(1 + e)) = n / (n + 2) for n = e (e + 2).
  const V e = quick_exp(min(x, all<V>(20)), 1);
  const V n = e * (e + all<V>(2));
  return x * (n / (n + all<V>(2)));
}

/// Rounds to the nearest whole number, and a half to the even one.
template <class V>
CONVKIT_INLINE V round(V x) {
  const V whole = all<V>(kIsDouble<V> ? 0x1p52 : 0x1p23);
  return abs(x) < whole ? with_sign((abs(x) + whole) - whole, x) : x;
}

template <class V>
CONVKIT_INLINE V floor(V x) {
  const V nearest = round(x);
  return nearest - where_else_zero(nearest > x, all<V>(1));
}

/// The bounds are whole, so clamping before the rounding gives the same as after it, and keeps the
/// value small enough for the shorter way to round. The division must not become a multiplication
/// by the reciprocal, which would move some values across a half.
template <class V>
CONVKIT_INLINE V fake_quantize(V x, V scale, V lowest) {
  const V rounder = all<V>(FloatFormat<Lane<V>>::kRounder);
  return ((min(max(lowest, x / scale), lowest + all<V>(255)) + rounder) - rounder) * scale;
}

/// Starts from the nearer end, as PyTorch does, so that both ends are exact.
template <class V>
CONVKIT_INLINE V lerp(V start, V end, V weight) {
  const auto early = abs(weight) < all<V>(0.5);
  return mul_add(early ? weight : weight - all<V>(1), end - start, early ? start : end);
}

/// Has the special cases of C's `pow`. Whole exponents below 64 multiply, so that whole results are
/// exact.
[[gnu::noinline]] inline Vec<double> power(Vec<double> a, Vec<double> b) {
  using V = Vec<double>;
  V product = all<V>(1);
  V left = abs(b);
  for (double bit = 32; bit >= 1; bit /= 2) {
    product *= product;
    product = left >= bit ? product * a : product;
    left = left >= bit ? left - bit : left;
  }
  const auto whole = floor(b) == b;
  const auto odd = whole & (floor(b * 0.5) != b * 0.5);
  V result = abs(a) == 1 ? abs(a) : exp_double(b * log_double(abs(a)));
  result = odd ? with_sign(result, a) : result;
  result = (a < 0) & (a > -kInfinity<double>)&~whole ? all<V>(__builtin_nan("")) : result;
  return left == 0 ? (b < 0 ? 1 / product : product) : result;
}

/// Computes in float64, since an exponent magnifies the error of the logarithm.
[[gnu::noinline]] inline Vec<float> wide_power(Vec<float> a, Vec<float> b) {
  constexpr int kHalf = kLanes<double>;
  double wide[2][kLanes<float>];
  for (int i = 0; i < kLanes<float>; ++i) {
    wide[0][i] = a[i];
    wide[1][i] = b[i];
  }
  for (int i = 0; i < kLanes<float>; i += kHalf) {
    store(wide[0] + i, power(load<Vec<double>>(wide[0] + i), load<Vec<double>>(wide[1] + i)));
  }
  for (int i = 0; i < kLanes<float>; ++i) a[i] = static_cast<float>(wide[0][i]);
  return a;
}

/// Squares, cubes and the usual small powers of positive numbers stay in float32. With `a = m 2^e`,
/// the product `b e` is kept exact, so only the small logarithm of `m` is magnified.
inline Vec<float> power(Vec<float> a, Vec<float> b) {
  using V = Vec<float>;
  using I = Bits<V>;
  const I multiplies = (b == 2) | (b == 3);
  V result = a * a * (b == 3 ? a : all<V>(1));
  if (!any_lane(~multiplies)) return result;
  const I is_usual = (a > 0x1p-30F) & (a < 0x1p30F) & (abs(b) < 4) & (round(b + b) != b + b);
  const I e = (bit_cast<I>(a) - bit_cast<I>(all<V>(kRootHalf))) >> 23;
  const V high = bit_cast<V>(bit_cast<I>(b) & -4096);
  const V whole = round(high * convert<V>(e));
  const V rest = (high * convert<V>(e) - whole) + (b - high) * convert<V>(e);
  const V logarithm =
      mul_add(b, log(bit_cast<V>(bit_cast<I>(a) - (e << 23))), rest * all<V>(0.6931471805599453));
  const V scale =
      bit_cast<V>(bit_cast<I>(whole + all<V>(FloatFormat<float>::kRounder + 127)) << 23);
  result = multiplies ? result : exp(logarithm) * scale;
  const I is_left = ~(multiplies | is_usual);
  return any_lane(is_left) ? (is_left ? wide_power(a, b) : result) : result;
}

template <class V>
[[gnu::noinline]] V truncated_remainder(V a, V b) {
  for (int i = 0; i < kWidth<V>; ++i) {
    // Float64 holds the product of a float32 with such a quotient exactly.
    const double quotient = double{a[i]} / b[i];
    const bool is_short = !kIsDouble<V> && quotient != 0 && __builtin_fabs(quotient) < 0x1p28;
    a[i] = static_cast<Lane<V>>(
        is_short ? __builtin_copysign(a[i] - static_cast<int>(quotient) * double{b[i]}, a[i])
                 : __builtin_fmod(a[i], b[i]));
  }
  return a;
}

}  // namespace
}  // namespace convkit::detail
