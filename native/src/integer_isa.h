// The native intrinsics for vectors of integers. Only kernels/integer_vec.h includes it. What has
// no overload here, such as a dot product of bytes in SSE2, is emulated there.
#pragma once

namespace convkit::detail {
namespace {
namespace isa {

// A product of integers keeps a microtile of this many rows and vectors of sums in registers.
[[maybe_unused]] constexpr int kIntegerTileRows =
    kVectorBytes == 16 && kMicrotileVectors == 2 ? 4 : kMicrotileRows;
[[maybe_unused]] constexpr int kIntegerTileVectors = kMicrotileVectors;

#if (defined(__AVX512VNNI__) || defined(__AVXVNNI__) || defined(__ARM_FEATURE_DOTPROD)) && \
    !defined(CONVKIT_WIDE_VECTORS)
[[maybe_unused]] constexpr bool kHasByteDot = true;
#else
[[maybe_unused]] constexpr bool kHasByteDot = false;
#endif

/// Whether the first operand of `dot_bytes` is signed too.
#if defined(__ARM_FEATURE_DOTPROD)
[[maybe_unused]] constexpr bool kDotsSignedBytes = true;
#else
[[maybe_unused]] constexpr bool kDotsSignedBytes = false;
#endif

/// Integer additions may be reordered, and compilers then run out of registers in a microtile.
CONVKIT_INLINE Sums in_register(Sums sums) {
#if defined(__SSE2__) && !defined(CONVKIT_WIDE_VECTORS)
  asm("" : "+v"(sums));
#endif
  return sums;
}

#if defined(__AVX2__) && !defined(CONVKIT_WIDE_VECTORS)

#if defined(__AVX512F__)
using Raw = __m512i;
using Half = __m256i;
#define CONVKIT_MM(name) _mm512_##name
#else
using Raw = __m256i;
using Half = __m128i;
#define CONVKIT_MM(name) _mm256_##name
#endif

template <class V>
CONVKIT_INLINE V read(const void* from) {
  V v;
  __builtin_memcpy(&v, from, sizeof v);
  return v;
}
CONVKIT_INLINE void widen(Words& to, const std::uint8_t* from) {
  to = bit_cast<Words>(CONVKIT_MM(cvtepu8_epi16)(read<Half>(from)));
}
CONVKIT_INLINE void widen(Words& to, const std::int8_t* from) {
  to = bit_cast<Words>(CONVKIT_MM(cvtepi8_epi16)(read<Half>(from)));
}
CONVKIT_INLINE void widen(Ints& to, const std::uint8_t* from) {
  const __m128i bytes = kVectorBytes == 64 ? read<__m128i>(from) : _mm_loadu_si64(from);
  to = bit_cast<Ints>(CONVKIT_MM(cvtepu8_epi32)(bytes));
}
CONVKIT_INLINE Sums dot_words(Sums sums, Sums a, Sums b) {
  return sums + bit_cast<Sums>(CONVKIT_MM(madd_epi16)(bit_cast<Raw>(a), bit_cast<Raw>(b)));
}

/// A NaN converts to the lowest int32, and saturation does the lower clamp.
CONVKIT_INLINE Bytes rounded_above(const Floats (&four)[4], Floats low, Floats high) {
  const Raw lows = CONVKIT_MM(cvtps_epi32)(low);
  const auto whole = [&](int i) { return CONVKIT_MM(cvtps_epi32)(min(four[i], high)); };
  const auto pair = [&](int i) {
    return CONVKIT_MM(subs_epi16)(CONVKIT_MM(packs_epi32)(whole(i), whole(i + 1)),
                                  CONVKIT_MM(packs_epi32)(lows, lows));
  };
  // Packing works within each 128 bits.
  const Ints order = iota<Ints>() % (kVectorBytes / 16) * 4 + iota<Ints>() / (kVectorBytes / 16);
  const Raw mixed = CONVKIT_MM(packus_epi16)(pair(0), pair(2));
#if defined(__AVX512F__)
  return bit_cast<Bytes>(_mm512_permutexvar_epi32(bit_cast<Raw>(order), mixed));
#else
  return bit_cast<Bytes>(_mm256_permutevar8x32_epi32(mixed, bit_cast<Raw>(order)));
#endif
}

/// Each shuffle serves 16 entries, and gives 0 where the index has its highest bit.
CONVKIT_INLINE Offset look_up_vectors(std::uint8_t* to, const std::uint8_t* from, Offset count,
                                      const std::uint8_t* table) {
  using Indices = Vec<std::uint8_t, 32>;
  Offset i = 0;
  for (; i + 32 <= count; i += 32) {
    auto indices = load<Indices>(from + i);
    __m256i found = {};
    CONVKIT_UNROLL
    for (int first = 0; first < 256; first += 16, indices -= 16) {
      found |=
          _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(read<__m128i>(table + first)),
                              _mm256_adds_epu8(bit_cast<__m256i>(indices), _mm256_set1_epi8(0x70)));
      asm("" : "+x"(indices), "+x"(found));
    }
    store(to + i, bit_cast<Indices>(found));
  }
  return i;
}

#define CONVKIT_PAIR_DOT
/// As `dot_bytes`, but the sum of each two neighbouring products saturates at 16 bits.
CONVKIT_INLINE Sums dot_pairs(Sums sums, Sums a, Sums b) {
  const Raw pairs = CONVKIT_MM(maddubs_epi16)(bit_cast<Raw>(a), bit_cast<Raw>(b));
  return dot_words(sums, bit_cast<Sums>(pairs), splat<Sums>(0x10001));
}

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
#if defined(__AVX512VNNI__)
#define CONVKIT_DOT _mm512_dpbusd_epi32
#else
#define CONVKIT_DOT _mm256_dpbusd_avx_epi32
#endif
CONVKIT_INLINE Sums dot_bytes(Sums sums, Sums a, Sums b) {
  return bit_cast<Sums>(CONVKIT_DOT(bit_cast<Raw>(sums), bit_cast<Raw>(a), bit_cast<Raw>(b)));
}
#undef CONVKIT_DOT
#endif
#undef CONVKIT_MM

#elif defined(__SSE2__) && !defined(CONVKIT_WIDE_VECTORS)

CONVKIT_INLINE void widen(Words& to, const std::uint8_t* from) {
  to = bit_cast<Words>(_mm_unpacklo_epi8(_mm_loadu_si64(from), _mm_setzero_si128()));
}
CONVKIT_INLINE void widen(Words& to, const std::int8_t* from) {
  const __m128i bytes = _mm_loadu_si64(from);
  to = bit_cast<Words>(_mm_unpacklo_epi8(bytes, bytes)) >> 8;
}
CONVKIT_INLINE void widen(Ints& to, const std::uint8_t* from) {
  const __m128i zero = _mm_setzero_si128();
  const auto bytes = _mm_cvtsi32_si128(bit_cast<int>(load<Vec<std::uint8_t, 4> >(from)));
  to = bit_cast<Ints>(_mm_unpacklo_epi16(_mm_unpacklo_epi8(bytes, zero), zero));
}
CONVKIT_INLINE Bytes narrow(Ints a, Ints b, Ints c, Ints d) {
  const __m128i low = _mm_packs_epi32(bit_cast<__m128i>(a), bit_cast<__m128i>(b));
  const __m128i high = _mm_packs_epi32(bit_cast<__m128i>(c), bit_cast<__m128i>(d));
  return bit_cast<Bytes>(_mm_packus_epi16(low, high));
}
CONVKIT_INLINE Sums dot_words(Sums sums, Sums a, Sums b) {
  return sums + bit_cast<Sums>(_mm_madd_epi16(bit_cast<__m128i>(a), bit_cast<__m128i>(b)));
}

#elif defined(__aarch64__)

CONVKIT_INLINE Sums dot_words(Sums sums, Sums a, Sums b) {
  const auto x = bit_cast<int16x8_t>(a);
  const auto w = bit_cast<int16x8_t>(b);
  const int32x4_t low = vmull_s16(vget_low_s16(x), vget_low_s16(w));
  return sums + bit_cast<Sums>(vpaddq_s32(low, vmull_high_s16(x, w)));
}
#if defined(__ARM_FEATURE_DOTPROD)
CONVKIT_INLINE Sums dot_bytes(Sums sums, Sums a, Sums b) {
  return bit_cast<Sums>(
      vdotq_s32(bit_cast<int32x4_t>(sums), bit_cast<int8x16_t>(a), bit_cast<int8x16_t>(b)));
}
#endif

#endif

}  // namespace isa
}  // namespace
}  // namespace convkit::detail
