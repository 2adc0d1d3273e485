// The wasm intrinsics for vectors of integers. Only kernels/integer_vec.h includes it. Both
// binaries multiply int16: the relaxed dot product of bytes is exact only where one operand has 7
// bits, and on x86-64 it is no faster.
#pragma once

namespace convkit::detail {
namespace {
namespace isa {

[[maybe_unused]] constexpr int kIntegerTileRows = 4;
[[maybe_unused]] constexpr int kIntegerTileVectors = 2;
[[maybe_unused]] constexpr bool kDotsSignedBytes = false;

CONVKIT_INLINE Sums in_register(Sums sums) { return sums; }
CONVKIT_INLINE void widen(Words& to, const std::uint8_t* from) {
  to = bit_cast<Words>(wasm_u16x8_load8x8(from));
}
CONVKIT_INLINE void widen(Words& to, const std::int8_t* from) {
  to = bit_cast<Words>(wasm_i16x8_load8x8(from));
}
CONVKIT_INLINE void widen(Ints& to, const std::uint8_t* from) {
  to = bit_cast<Ints>(
      wasm_u32x4_extend_low_u16x8(wasm_u16x8_extend_low_u8x16(wasm_v128_load32_zero(from))));
}
CONVKIT_INLINE Bytes narrow(Ints a, Ints b, Ints c, Ints d) {
  return bit_cast<Bytes>(wasm_u8x16_narrow_i16x8(wasm_i16x8_narrow_i32x4(raw(a), raw(b)),
                                                 wasm_i16x8_narrow_i32x4(raw(c), raw(d))));
}
CONVKIT_INLINE Sums dot_words(Sums sums, Sums a, Sums b) {
  return sums + bit_cast<Sums>(wasm_i32x4_dot_i16x8(raw(a), raw(b)));
}

}  // namespace isa
}  // namespace
}  // namespace convkit::detail
