// The wasm part of the vector type: its width, and the operations that need an intrinsic. Only
// kernels/vec.h includes it, with and without relaxed SIMD.
#pragma once

#include <wasm_simd128.h>

namespace convkit::detail {
namespace {
namespace isa {

// A matrix product keeps a microtile of this many rows and vectors of sums in registers. V8 has 15
// vector registers on x86-64, and a microtile that spills runs five times slower.
constexpr int kVectorBytes = 16;
constexpr int kMicrotileVectors = 2;
#if defined(__wasm_relaxed_simd__)
constexpr int kMicrotileRows = 5;
#else
// A separate multiply and add need more registers: five rows spill in Node 20, and halve its speed.
constexpr int kMicrotileRows = 4;
#endif

/// The rows of a microtile that is one vector wide. Each row's address takes a general register.
constexpr int kNarrowMicrotileRows = 6;

constexpr bool kCanPrefetch = false;

using F32x4 [[gnu::vector_size(16)]] = float;
using F64x2 [[gnu::vector_size(16)]] = double;

template <class V>
CONVKIT_INLINE V mul_add(V a, V b, V c) {
  return a * b + c;
}
template <class V>
CONVKIT_INLINE V max(V a, V b) {
  return a < b ? b : a;
}
template <class V>
CONVKIT_INLINE V min(V a, V b) {
  return b < a ? b : a;
}
CONVKIT_INLINE float sqrt(float v) { return __builtin_sqrtf(v); }
CONVKIT_INLINE double sqrt(double v) { return __builtin_sqrt(v); }

/// Calls an intrinsic on float vectors, which it takes and gives as `v128_t`.
#define CONVKIT_LANES(V, intrinsic, ...) __builtin_bit_cast(V, intrinsic(__VA_ARGS__))
template <class V>
CONVKIT_INLINE v128_t raw(V v) {
  return __builtin_bit_cast(v128_t, v);
}

// The pseudo-minimum and -maximum are one x86 instruction; wasm's own `min` and `max` are eight.
CONVKIT_INLINE F32x4 max(F32x4 a, F32x4 b) {
  return CONVKIT_LANES(F32x4, wasm_f32x4_pmax, raw(a), raw(b));
}
CONVKIT_INLINE F64x2 max(F64x2 a, F64x2 b) {
  return CONVKIT_LANES(F64x2, wasm_f64x2_pmax, raw(a), raw(b));
}
CONVKIT_INLINE F32x4 min(F32x4 a, F32x4 b) {
  return CONVKIT_LANES(F32x4, wasm_f32x4_pmin, raw(a), raw(b));
}
CONVKIT_INLINE F64x2 min(F64x2 a, F64x2 b) {
  return CONVKIT_LANES(F64x2, wasm_f64x2_pmin, raw(a), raw(b));
}
CONVKIT_INLINE F32x4 sqrt(F32x4 v) { return CONVKIT_LANES(F32x4, wasm_f32x4_sqrt, raw(v)); }
CONVKIT_INLINE F64x2 sqrt(F64x2 v) { return CONVKIT_LANES(F64x2, wasm_f64x2_sqrt, raw(v)); }

#if defined(__wasm_relaxed_simd__)
CONVKIT_INLINE F32x4 mul_add(F32x4 a, F32x4 b, F32x4 c) {
  return CONVKIT_LANES(F32x4, wasm_f32x4_relaxed_madd, raw(a), raw(b), raw(c));
}
CONVKIT_INLINE F64x2 mul_add(F64x2 a, F64x2 b, F64x2 c) {
  return CONVKIT_LANES(F64x2, wasm_f64x2_relaxed_madd, raw(a), raw(b), raw(c));
}
#endif
#undef CONVKIT_LANES

}  // namespace isa
}  // namespace
}  // namespace convkit::detail
