// The trigonometric and hyperbolic functions of vectors and their inverses, to within a few units
// in the last place for every argument.
#pragma once

#include "kernels/element_math.h"
#include "kernels/element_op.h"

namespace convkit::detail {
namespace {

constexpr double kHalfPi = 1.5707963267948966;

/// `1 / First! + z / (First + 2)! + z² / (First + 4)! + …`, which gives the sine and the cosine for
/// `z = -x²`, and their hyperbolic twins for `z = x²`. It has enough terms for `|z| <= 1`.
template <int First, class V>
CONVKIT_INLINE V every_other_term(V z) {
  constexpr double kTerm = [] {
    double term = 1;
    for (int i = 2; i <= First; ++i) term /= i;
    return term;
  }();
  if constexpr (First >= (kIsDouble<V> ? 16 : 8)) {
    return all<V>(kTerm);
  } else {
    return mul_add(every_other_term<First + 2>(z), z, all<V>(kTerm));
  }
}

/// The angle `quarters * π/2 + rest`, where `|rest|` is about π/4 at most. Only the two lowest bits
/// of `quarters` count.
template <class V>
struct Angle {
  V rest;
  Bits<V> quarters;
};

/// Reduces an angle of at least 1 by the method of Payne and Hanek. It multiplies the mantissa with
/// just those 192 bits of 2/π that decide the last two bits and the fraction of the product.
[[gnu::noinline]] inline Angle<double> reduce_large_angle(double x) {
  // The bits of 2/π, after 64 zeros.
  static constexpr std::uint32_t kTwoOverPi[] = {
      0,          0,          0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599,
      0x3c439041, 0xfe5163ab, 0xdebbc561, 0xb7246e3a, 0x424dd2e0, 0x06492eea, 0x09d1921c,
      0xfe1deb1c, 0xb129a73e, 0xe88235f5, 0x2ebb4484, 0xe99c7026, 0xb45f7e41, 0x3991d639,
      0x835339f4, 0x9c845f8b, 0xbdf9283b, 0x1ff897ff, 0xde05980f, 0xef2f118b, 0x5a0a6d1f,
      0x6d367ecf, 0x27cb09b7, 0x4f463f66, 0x9e5fea2d, 0x7527bac7, 0xebe5f17b, 0x3d0739f7,
      0x8a5292ea, 0x6bfb5fb1, 0x1f8d5d08, 0x56033046};
  if (x == kInfinity<double>) return {__builtin_nan(""), 0};
  constexpr std::uint64_t kLow = 0xffffffff;
  const auto bits = bit_cast<std::uint64_t>(x);
  const std::uint64_t mantissa = (bits << 12 >> 12) | std::uint64_t{1} << 52;
  // x is mantissa * 2^(exponent - 1075), so all earlier bits of 2/π add multiples of 4.
  const auto skipped = static_cast<unsigned>(bits >> 52) - 1075 - 2 + 64;
  std::uint64_t words[6];
  std::uint64_t carry = 0;
  for (unsigned i = 6; i-- > 0;) {
    const std::uint32_t* pair = kTwoOverPi + skipped / 32 + i;
    const std::uint64_t word = (std::uint64_t{pair[0]} << 32 | pair[1]) << (skipped % 32) >> 32;
    const std::uint64_t low = word * (mantissa & kLow) + (carry & kLow);
    words[i] = low & kLow;
    carry = word * (mantissa >> 32) + (low >> 32) + (carry >> 32);
  }
  // The first word holds two whole bits and 30 of the fraction. A half or more rounds up.
  const auto quarters = static_cast<std::int64_t>((words[0] + (1U << 29)) >> 30);
  auto fraction = static_cast<double>(static_cast<std::int64_t>(words[0]) - (quarters << 30));
  for (int i = 1; i < 5; ++i) fraction = fraction * 0x1p32 + static_cast<double>(words[i]);
  return {fraction * (0x1p-158 * kHalfPi), quarters};
}

/// Reduces `x >= 0`. π/2 is subtracted in four parts, of which the first three are so short that
/// their products with `quarters` are exact. Lanes too large for that are reduced one at a time.
template <class V>
CONVKIT_INLINE Angle<V> reduce_angle(V x) {
  constexpr bool kDouble = kIsDouble<V>;
  const V rounder = all<V>(FloatFormat<Lane<V>>::kRounder);
  const V rounded = mul_add(x, all<V>(1 / kHalfPi), rounder);
  const V n = rounder - rounded;
  V rest = mul_add(n, all<V>(kDouble ? 0x1.921fb544p0 : 0x1.92p0), x);
  rest = mul_add(n, all<V>(kDouble ? 0x1.0b4611a6p-34 : 0x1.fb4p-12), rest);
  rest = mul_add(n, all<V>(kDouble ? 0x1.3198a2ep-69 : 0x1.444p-24), rest);
  rest = mul_add(n, all<V>(kDouble ? 0x1.b839a252049c1p-104 : 0x1.68c234p-39), rest);
  Angle<V> angle = {rest, bit_cast<Bits<V>>(rounded)};
  constexpr Lane<V> kLimit = kDouble ? 1.6e6 : 12800;
  if (!any_lane(x > all<V>(kLimit))) return angle;
  for (int i = 0; i < kWidth<V>; ++i) {
    if (!(x[i] > kLimit)) continue;
    const Angle<double> large = reduce_large_angle(x[i]);
    angle.rest[i] = static_cast<Lane<V>>(large.rest);
    angle.quarters[i] = static_cast<std::int32_t>(large.quarters);
  }
  return angle;
}

template <class V>
struct SineAndCosine {
  V sine;
  V cosine;
};

/// The two share nearly all their work, so one function gives both.
template <class V>
CONVKIT_INLINE SineAndCosine<V> sine_and_cosine(V x) {
  const Angle<V> angle = reduce_angle(abs(x));
  const V z = -(angle.rest * angle.rest);
  const V sine = mul_add(angle.rest * z, every_other_term<3>(z), angle.rest);
  const V cosine = every_other_term<0>(z);
  const Bits<V> quarters = angle.quarters & 3;
  const auto odd = (quarters & 1) == 1;
  // This shift turns bit 1 into the sign bit.
  constexpr int kShift = 8 * sizeof(Lane<V>) - 2;
  return {with_sign(with_sign(odd ? cosine : sine, bit_cast<V>(quarters << kShift)), x),
          with_sign(odd ? sine : cosine, bit_cast<V>((quarters + 1) << kShift))};
}

/// Chooses at run time, so that the three functions have one loop.
template <class V>
CONVKIT_INLINE V circular(ElementOp op, V x) {
  const auto [sine, cosine] = sine_and_cosine(x);
  return op == ElementOp::sin ? sine : op == ElementOp::cos ? cosine : sine / cosine;
}

/// `atan(y / x)` for `x, y >= 0`.
template <class V>
CONVKIT_INLINE V angle_of(V y, V x) {
  // Turning the point back by π/4 or π/2 leaves a slope of at most tan(π/8).
  const V bound = all<V>(0.41421356237309503);
  const auto flat = y <= x * bound;
  const auto steep = x < y * bound;
  const V slope = (flat ? y : steep ? -x : y - x) / (flat ? x : steep ? y : y + x);
  const V turned = flat ? V{} : steep ? all<V>(kHalfPi) : all<V>(kHalfPi / 2);
  const V z = -(slope * slope);
  V series = {};
  CONVKIT_UNROLL
  for (int k = kIsDouble<V> ? 41 : 17; k > 1; k -= 2) {
    series = mul_add(series, z, splat<V>(1 / static_cast<Lane<V>>(k)));
  }
  return turned + mul_add(slope * z, series, slope);
}

/// `asin`, `acos` or `atan`.
template <class V>
CONVKIT_INLINE V inverse_circular(ElementOp op, V x) {
  const V size = abs(x);
  V other = all<V>(1);
  if (op != ElementOp::atan) other = sqrt((other - size) * (other + size));
  const bool cosine = op == ElementOp::acos;
  const V angle = angle_of(cosine ? other : size, cosine ? size : other);
  if (!cosine) return with_sign(angle, x);
  return x < 0 ? all<V>(2 * kHalfPi) - angle : angle;
}

/// `sinh` or `cosh`.
template <class V>
CONVKIT_INLINE V hyperbolic(ElementOp op, V x) {
  // exp(x) itself would overflow a little before its half does.
  const V root = precise_exp(abs(x) * all<V>(0.5));
  const V rising = root * all<V>(0.5) * root;
  const V falling = all<V>(0.25) / rising;
  if (op == ElementOp::cosh) return rising + falling;
  return abs(x) < all<V>(1) ? x * every_other_term<1>(x * x) : with_sign(rising - falling, x);
}

/// `asinh`, `acosh` or `atanh`, each as `log(1 + u)` for a `u` that has no cancellation.
template <class V>
CONVKIT_INLINE V inverse_hyperbolic(ElementOp op, V x) {
  const V one = all<V>(1);
  const V size = op == ElementOp::acosh ? x : abs(x);
  // Where the square could overflow, asinh and acosh are both log(x) + log(2).
  const auto large = size > all<V>(op == ElementOp::atanh ? kInfinity<double> : 0x1p28);
  V u;
  if (op == ElementOp::atanh) {
    u = (size + size) / (one - size);
  } else if (op == ElementOp::asinh) {
    u = size + size * size / (one + sqrt(mul_add(size, size, one)));
  } else {
    u = x - one + sqrt(x - one) * sqrt(x + one);
  }
  u = large ? size - one : u;
  // The second term makes up for what the sum has rounded away.
  const V sum = u + one;
  const V result = precise_log(sum) +
                   where_else_zero(sum < kInfinity<Lane<V>>, (u - (sum - one)) / sum) +
                   where_else_zero(large, all<V>(0.6931471805599453));
  return with_sign(op == ElementOp::atanh ? result * all<V>(0.5) : result, x);
}

}  // namespace
}  // namespace convkit::detail
