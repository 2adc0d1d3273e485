// The element-wise functions of int32 and int64, which serve indices, shapes and masks. Arithmetic
// wraps around.
#pragma once

#include "kernels/map_loop.h"

namespace convkit::detail {
namespace {

inline std::int64_t wrapped_mul_add(std::int64_t a, std::int64_t b, std::int64_t c) {
  return bit_cast<std::int64_t>(bit_cast<std::uint64_t>(a) * bit_cast<std::uint64_t>(b) +
                                bit_cast<std::uint64_t>(c));
}

inline std::int64_t integer_power(std::int64_t base, std::int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  std::int64_t result = 1;
  for (auto bits = static_cast<std::uint64_t>(exponent); bits != 0; bits >>= 1U) {
    if ((bits & 1U) != 0) result = wrapped_mul_add(result, base, 0);
    base = wrapped_mul_add(base, base, 0);
  }
  return result;
}

/// The functions that are rare, or that some instruction set has no vector form of.
[[gnu::noinline]] inline std::int64_t apply_to_lane(ElementOp op, std::int64_t a, std::int64_t b,
                                                    std::int64_t c) {
  const bool divides = b != 0 && b != -1;
  const bool shifts = b >= 0 && b < 64;
  if (op == ElementOp::div) return divides ? a / b : wrapped_mul_add(a, b, 0);
  if (op == ElementOp::mod || op == ElementOp::fmod) {
    const std::int64_t rest = divides ? a % b : 0;
    return op == ElementOp::mod && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
  }
  if (op == ElementOp::shift_left) return shifts ? a << b : 0;
  if (op == ElementOp::shift_right) return a >> (shifts ? b : 63);
  if (op == ElementOp::pow) return integer_power(a, b);
  if (op == ElementOp::leaky_relu) return a > 0 ? a : wrapped_mul_add(a, b, 0);
  if (op == ElementOp::mul_add) return wrapped_mul_add(a, b, c);
  if (op == ElementOp::sign) return a > 0 ? 1 : a >> 63;
  if (op == ElementOp::shrink) {
    return a < wrapped_mul_add(b, -1, 0) ? wrapped_mul_add(c, 1, a)
           : a > b                       ? wrapped_mul_add(c, -1, a)
                                         : 0;
  }
  if (op == ElementOp::floor || op == ElementOp::ceil || op == ElementOp::round) return a;
  if (op == ElementOp::is_nan || op == ElementOp::is_inf) return 0;
  // `map` sends here only what `traits_of` says takes integers, and a test runs each of those.
  __builtin_trap();
}

template <class V>
CONVKIT_INLINE V apply_to_lanes(ElementOp op, V a, V b, V c) {
  CONVKIT_UNROLL
  for (int i = 0; i < kWidth<V>; ++i)
    a[i] = static_cast<Lane<V>>(apply_to_lane(op, a[i], b[i], c[i]));
  return a;
}

template <class T>
[[gnu::noinline]] void map_integers(ElementOp op, const Grid<T>& grid) {
  using V = Vec<T>;
  // Unsigned arithmetic wraps around where signed arithmetic is undefined.
  using U = Vec<std::make_unsigned_t<T>>;
  switch (op) {
    CONVKIT_CASE(identity, a);
    CONVKIT_CASE(neg, bit_cast<V>(-bit_cast<U>(a)));
    CONVKIT_CASE(abs, a < 0 ? bit_cast<V>(-bit_cast<U>(a)) : a);
    CONVKIT_CASE(relu, max(a, V{}));
    CONVKIT_CASE(add, bit_cast<V>(bit_cast<U>(a) + bit_cast<U>(b)));
    CONVKIT_CASE(sub, bit_cast<V>(bit_cast<U>(a) - bit_cast<U>(b)));
    CONVKIT_CASE(mul, bit_cast<V>(bit_cast<U>(a) * bit_cast<U>(b)));
    CONVKIT_CASE(min, min(a, b));
    CONVKIT_CASE(max, max(a, b));
    CONVKIT_CASE(equal, (a == b) & 1);
    CONVKIT_CASE(not_equal, (a != b) & 1);
    CONVKIT_CASE(greater, (a > b) & 1);
    CONVKIT_CASE(greater_equal, (a >= b) & 1);
    CONVKIT_CASE(less, (a < b) & 1);
    CONVKIT_CASE(less_equal, (a <= b) & 1);
    CONVKIT_CASE(clamp, clamp(a, b, c));
    CONVKIT_CASE(where, a != 0 ? b : c);
    CONVKIT_CASE(bit_not, ~a);
    CONVKIT_CASE(bit_and, a & b);
    CONVKIT_CASE(bit_or, a | b);
    CONVKIT_CASE(bit_xor, a ^ b);
    default:
      CONVKIT_MAP(apply_to_lanes(op, a, b, c));
  }
}

}  // namespace
}  // namespace convkit::detail
