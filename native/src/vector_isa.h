// The native part of the vector type: its width, and the operations that need an intrinsic. Only
// kernels/vec.h includes it, under each instruction set's compiler flags.
#pragma once

#include <type_traits>

#if defined(__AVX2__)
// GCC 12 warns about the undefined vectors that its own AVX-512 header makes.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#elif defined(__SSE2__)
#include <emmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace convkit::detail {
namespace {
namespace isa {

// A matrix product keeps a microtile of this many rows and vectors of sums in registers, beside a
// row of weights and one broadcast input. CONVKIT_WIDE_VECTORS lets a processor without AVX-512
// test that instruction set's sizes; the compiler then splits each vector.
#if defined(__AVX512F__) || defined(CONVKIT_WIDE_VECTORS)
constexpr int kVectorBytes = 64;
constexpr int kMicrotileRows = 6;
constexpr int kMicrotileVectors = 4;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
constexpr int kMicrotileRows = 6;
constexpr int kMicrotileVectors = 2;
#elif defined(__aarch64__)
constexpr int kVectorBytes = 16;
constexpr int kMicrotileRows = 5;
constexpr int kMicrotileVectors = 4;
#else
constexpr int kVectorBytes = 16;
constexpr int kMicrotileRows = 5;
constexpr int kMicrotileVectors = 2;
#endif

/// The rows of a microtile that is one vector wide. Each row's address takes a general register.
constexpr int kNarrowMicrotileRows = 8;

constexpr bool kCanPrefetch = true;

using F32x4 [[gnu::vector_size(16)]] = float;
using F64x2 [[gnu::vector_size(16)]] = double;
using F32x8 [[gnu::vector_size(32)]] = float;
using F64x4 [[gnu::vector_size(32)]] = double;
using F32x16 [[gnu::vector_size(64)]] = float;
using F64x8 [[gnu::vector_size(64)]] = double;

template <class V>
CONVKIT_INLINE V mul_add(V a, V b, V c) {
  return a * b + c;
}

template <class V>
CONVKIT_INLINE V sqrt(V v) {
  if constexpr (std::is_same_v<V, float>) {
    return __builtin_sqrtf(v);
  } else if constexpr (std::is_same_v<V, double>) {
    return __builtin_sqrt(v);
  } else {
    for (unsigned i = 0; i < sizeof v / sizeof v[0]; ++i) v[i] = sqrt(v[i]);
    return v;
  }
}

template <class V>
CONVKIT_INLINE V max(V a, V b) {
  return a < b ? b : a;
}
template <class V>
CONVKIT_INLINE V min(V a, V b) {
  return b < a ? b : a;
}

#if defined(__SSE2__)
// The compiler turns the generic `max` with a constant into a comparison and a blend, while the
// intrinsic is one instruction.
#define CONVKIT_X86(V, prefix, suffix)                                   \
  CONVKIT_INLINE V sqrt(V v) { return prefix##_sqrt_##suffix(v); }       \
  CONVKIT_INLINE V max(V a, V b) { return prefix##_max_##suffix(b, a); } \
  CONVKIT_INLINE V min(V a, V b) { return prefix##_min_##suffix(b, a); }
#define CONVKIT_FMA(V, prefix, suffix) \
  CONVKIT_INLINE V mul_add(V a, V b, V c) { return prefix##_fmadd_##suffix(a, b, c); }

CONVKIT_X86(F32x4, _mm, ps)
CONVKIT_X86(F64x2, _mm, pd)
#if defined(__AVX2__)
CONVKIT_X86(F32x8, _mm256, ps)
CONVKIT_X86(F64x4, _mm256, pd)
CONVKIT_FMA(F32x4, _mm, ps)
CONVKIT_FMA(F64x2, _mm, pd)
CONVKIT_FMA(F32x8, _mm256, ps)
CONVKIT_FMA(F64x4, _mm256, pd)
using U8x8 [[gnu::vector_size(8)]] = unsigned char;
using I16x8 [[gnu::vector_size(16)]] = short;
CONVKIT_INLINE __m256i extended(U8x8 v) {
  return _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(__builtin_bit_cast(long long, v)));
}
CONVKIT_INLINE __m256i extended(I16x8 v) {
  return _mm256_cvtepi16_epi32(__builtin_bit_cast(__m128i, v));
}
#endif
#if defined(__AVX512F__)
CONVKIT_X86(F32x16, _mm512, ps)
CONVKIT_X86(F64x8, _mm512, pd)
CONVKIT_FMA(F32x16, _mm512, ps)
CONVKIT_FMA(F64x8, _mm512, pd)
using U8x16 [[gnu::vector_size(16)]] = unsigned char;
using I16x16 [[gnu::vector_size(32)]] = short;
CONVKIT_INLINE __m512i extended(U8x16 v) {
  return _mm512_cvtepu8_epi32(__builtin_bit_cast(__m128i, v));
}
CONVKIT_INLINE __m512i extended(I16x16 v) {
  return _mm512_cvtepi16_epi32(__builtin_bit_cast(__m256i, v));
}
#endif
#undef CONVKIT_X86
#undef CONVKIT_FMA

#elif defined(__aarch64__)
CONVKIT_INLINE F32x4 mul_add(F32x4 a, F32x4 b, F32x4 c) { return vfmaq_f32(c, a, b); }
CONVKIT_INLINE F64x2 mul_add(F64x2 a, F64x2 b, F64x2 c) { return vfmaq_f64(c, a, b); }
CONVKIT_INLINE F32x4 sqrt(F32x4 v) { return vsqrtq_f32(v); }
CONVKIT_INLINE F64x2 sqrt(F64x2 v) { return vsqrtq_f64(v); }
#endif

}  // namespace isa
}  // namespace
}  // namespace convkit::detail
