// Vectors of integers, and the few operations on them that each instruction set has its own way to
// do. The templates here are plain definitions, and "integer_isa.h" overloads them with intrinsics.
#pragma once

#include "kernels/quantize.h"
#include "kernels/vec.h"

namespace convkit::detail {
namespace {

using Floats = Vec<float>;
using Ints = Vec<std::int32_t>;
using Bytes = Vec<std::uint8_t>;
using Words = Vec<std::int16_t>;
/// Sums wrap around, so they are unsigned.
using Sums = Vec<std::uint32_t>;

/// Adding this to a float of under 2^22 rounds it, with halves to even, and leaves the whole number
/// in its lowest bits.
[[maybe_unused]] constexpr float kRounder = 0x1.8p23F;

/// Clamps and rounds `v`, and adds `kRounder`. A NaN gives `low`.
template <class V>
CONVKIT_INLINE V rounded_within(V v, V low, V high) {
  return min(high, max(low, v)) + kRounder;
}

namespace isa {

/// Loads one byte for each lane of `to`.
template <class V, class Byte>
CONVKIT_INLINE void widen(V& to, const Byte* from) {
  to = convert<V>(load<Vec<Byte, kWidth<V>>>(from));
}

/// Joins four vectors whose lanes are from 0 to 255.
template <class V>
CONVKIT_INLINE Bytes narrow(V a, V b, V c, V d) {
  using Quarter = Vec<std::uint8_t, kWidth<V>>;
  const Quarter quarters[4] = {convert<Quarter>(a), convert<Quarter>(b), convert<Quarter>(c),
                               convert<Quarter>(d)};
  return load<Bytes>(reinterpret_cast<const std::uint8_t*>(quarters));
}

/// Looks up as many of the first elements as it can faster than one by one, and returns how many.
template <class Count>
CONVKIT_INLINE Count look_up_vectors(std::uint8_t*, const std::uint8_t*, Count,
                                     const std::uint8_t*) {
  return 0;
}

/// Adds to each lane of `sums` the two products of the int16 in that lane of `a` and `b`.
template <class V>
CONVKIT_INLINE V dot_words(V sums, V a, V b) {
  const auto high = [](V v) { return bit_cast<V>(bit_cast<Ints>(v) >> 16); };
  return sums + high(a) * high(b) + high(a << 16) * high(b << 16);
}

/// The same for the four products of the uint8 in `a` and the int8 in `b`.
template <class V>
CONVKIT_INLINE V dot_bytes(V sums, V a, V b) {
  CONVKIT_UNROLL
  for (int shift = 0; shift < 32; shift += 8) {
    sums += (a >> shift & 0xFF) * bit_cast<V>(bit_cast<Ints>(b << (24 - shift)) >> 24);
  }
  return sums;
}

}  // namespace isa
}  // namespace
}  // namespace convkit::detail

#include "integer_isa.h"

namespace convkit::detail {
namespace {

namespace isa {

/// Clamps and rounds four vectors, and joins what they exceed `low` by. A NaN gives 0.
template <class V>
CONVKIT_INLINE Bytes rounded_above(const V (&four)[4], V low, V high) {
  const auto above = [&](int i) __attribute__((always_inline)) {
    return bit_cast<Ints>(rounded_within(four[i], low, high)) - bit_cast<Ints>(low + kRounder);
  };
  return narrow(above(0), above(1), above(2), above(3));
}

}  // namespace isa

template <class V, class Byte>
CONVKIT_INLINE V widened(const Byte* from) {
  if constexpr (std::is_arithmetic_v<V>) {
    return *from;
  } else {
    V v;
    isa::widen(v, from);
    return v;
  }
}

/// Reads levels. A byte in the lowest bits of `kRounder` adds its value to that float.
struct LevelReader {
  using Element = std::uint8_t;
  explicit LevelReader(ByteCode code)
      : bits(splat<Ints>(bit_cast<int>(kRounder) | code.flip)),
        zero(splat<Floats>(kRounder + static_cast<float>(code.zero))) {}
  CONVKIT_INLINE Floats operator()(const std::uint8_t* from) const {
    return bit_cast<Floats>(widened<Ints>(from) ^ bits) - zero;
  }

  Ints bits;
  Floats zero;
};

}  // namespace
}  // namespace convkit::detail
