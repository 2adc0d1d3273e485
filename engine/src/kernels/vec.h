// The vector type that kernels are written over.
//
// `Vec<T>` is a compiler vector of the instruction set's width, so arithmetic, comparisons and
// `mask ? a : b` work lane by lane. `Vec<T, 1>` is `T` itself, and everything here takes it too.
// The platform's "vector_isa.h" supplies the width and the few operations that need an intrinsic.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "kernels/table.h"

#define CONVKIT_INLINE [[gnu::always_inline]] inline
/// Unrolls the loop that follows, so that an array of vectors lives in registers.
#define CONVKIT_UNROLL _Pragma("GCC unroll 16")
#if defined(__clang__)
#define CONVKIT_NO_UNROLL _Pragma("clang loop unroll(disable)")
#else
#define CONVKIT_NO_UNROLL
#endif

#include "vector_isa.h"

namespace convkit::detail {
namespace {

template <class T>
constexpr int kLanes = isa::kVectorBytes / static_cast<int>(sizeof(T));

template <class T, int N>
struct VecOf {
  using Type [[gnu::vector_size(N * sizeof(T))]] = T;
};
template <class T>
struct VecOf<T, 1> {
  using Type = T;
};
template <class T, int N = kLanes<T>>
using Vec = typename VecOf<T, N>::Type;

template <class V>
constexpr auto first_lane(V v) {
  if constexpr (std::is_arithmetic_v<V>) {
    return v;
  } else {
    return v[0];
  }
}
/// The element type and the lane count of a vector.
template <class V>
using Lane = decltype(first_lane(V{}));
template <class V>
constexpr int kWidth = static_cast<int>(sizeof(V)) / static_cast<int>(sizeof(Lane<V>));
/// The signed integers of a vector's size.
template <class V>
using Bits = Vec<std::conditional_t<sizeof(Lane<V>) == 8, std::int64_t, std::int32_t>, kWidth<V>>;

template <class T>
CONVKIT_INLINE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class To, class From>
CONVKIT_INLINE To bit_cast(From from) {
  return __builtin_bit_cast(To, from);
}

/// Converts each lane by value.
template <class To, class From>
CONVKIT_INLINE To convert(From from) {
  if constexpr (std::is_arithmetic_v<From>) {
    return static_cast<To>(from);
  } else {
    return __builtin_convertvector(from, To);
  }
}

template <class V>
CONVKIT_INLINE V splat(Lane<V> value) {
  return value - V{};  // Subtracting keeps -0, so the compiler drops the arithmetic.
}

/// Loads and stores need no alignment.
template <class V>
CONVKIT_INLINE V load(const Lane<V>* from) {
  V v;
  __builtin_memcpy(&v, from, sizeof v);
  return v;
}
template <class V>
CONVKIT_INLINE void store(Lane<V>* to, V v) {
  __builtin_memcpy(to, &v, sizeof v);
}

/// Copies `count` elements, fewer than `2 * N`, in pieces of fixed sizes.
template <int N, class T>
CONVKIT_INLINE void copy_few(T* to, const T* from, Offset count) {
  if ((count & N) != 0) {
    __builtin_memcpy(to, from, N * sizeof(T));
    to += N;
    from += N;
  }
  if constexpr (N > 1) copy_few<N / 2>(to, from, count);
}
/// Loads only the first `count` lanes, and sets the others to 0. `count` must not exceed the width.
template <class V>
CONVKIT_INLINE V load_first(const Lane<V>* from, Offset count) {
  if (count < 0 || count > kWidth<V>) __builtin_unreachable();
  Lane<V> lanes[kWidth<V>] = {};
  copy_few<kWidth<V>>(lanes, from, count);
  return load<V>(lanes);
}
template <class V>
CONVKIT_INLINE void store_first(Lane<V>* to, V v, Offset count) {
  if (count < 0 || count > kWidth<V>) __builtin_unreachable();
  Lane<V> lanes[kWidth<V>];
  store(lanes, v);
  copy_few<kWidth<V>>(to, lanes, count);
}

/// Calls `visit(m, n)` for each vector of a microtile, the block of vectors that a kernel keeps in
/// registers. The loops are unrolled.
template <int Rows, int Vectors, class Visit>
CONVKIT_INLINE void for_tile(Visit visit) {
  CONVKIT_UNROLL
  for (int m = 0; m < Rows; ++m) {
    CONVKIT_UNROLL
    for (int n = 0; n < Vectors; ++n) visit(m, n);
  }
}

/// Returns the vector 0, 1, 2, …
template <class V>
CONVKIT_INLINE V iota() {
  Lane<V> lanes[kWidth<V>];
  CONVKIT_UNROLL
  for (int i = 0; i < kWidth<V>; ++i) lanes[i] = static_cast<Lane<V>>(i);
  return load<V>(lanes);
}

/// `a * b + c`, with one rounding where the instruction set has that.
using isa::mul_add;
/// `max(a, b)` is `a < b ? b : a` and `min(a, b)` is `b < a ? b : a`: a NaN in `a` stays, and one
/// in `b` is dropped.
using isa::max;
using isa::min;
using isa::sqrt;

template <class V>
CONVKIT_INLINE V abs(V v) {
  return bit_cast<V>(bit_cast<Bits<V>>(v) & ~bit_cast<Bits<V>>(splat<V>(-0.0)));
}

/// Clears the sign among a float's bits. The rest orders as the magnitude does, with NaN last.
template <class Integer>
constexpr auto kWithoutSign = static_cast<Integer>(~std::uint64_t{0} >> (65 - 8 * sizeof(Integer)));

/// Joins the two halves of a vector, and those of the result, down to one lane.
template <class V, class Join>
CONVKIT_INLINE Lane<V> fold_lanes(V v, Join join) {
  if constexpr (std::is_arithmetic_v<V>) {
    return v;
  } else {
    struct Halves {
      Vec<Lane<V>, kWidth<V> / 2> low, high;
    };
    const auto [low, high] = bit_cast<Halves>(v);
    return fold_lanes(join(low, high), join);
  }
}

/// Returns the largest lane of a vector of integers.
template <class V>
CONVKIT_INLINE Lane<V> largest_lane(V v) {
  return fold_lanes(v, [](auto a, auto b) __attribute__((always_inline)) { return a < b ? b : a; });
}

/// Returns a mask, as a comparison does.
template <class V>
CONVKIT_INLINE auto is_nan(V v) {
  return v != v;  // NOLINT(misc-redundant-expression)
}

/// Whether a comparison holds in any lane.
template <class Mask>
CONVKIT_INLINE bool any_lane(Mask mask) {
  const auto words = bit_cast<Vec<std::uint64_t>>(mask);
  std::uint64_t found = 0;
  CONVKIT_UNROLL
  for (int i = 0; i < kLanes<std::uint64_t>; ++i) found |= words[i];
  return found != 0;
}

/// `v`, or NaN where `other` is.
template <class V>
CONVKIT_INLINE V or_nan_of(V v, V other) {
  if constexpr (std::is_arithmetic_v<V>) {
    return is_nan(other) ? other : v;
  } else {
    return bit_cast<V>(bit_cast<Bits<V>>(v) | bit_cast<Bits<V>>(is_nan(other)));
  }
}

/// The larger or the smaller of two, or NaN if either is.
template <class V>
CONVKIT_INLINE V max_or_nan(V a, V b) {
  return or_nan_of(max(a, b), b);
}
template <class V>
CONVKIT_INLINE V min_or_nan(V a, V b) {
  return or_nan_of(min(a, b), b);
}

template <class T>
constexpr T kInfinity = static_cast<T>(__builtin_huge_val());

}  // namespace
}  // namespace convkit::detail
