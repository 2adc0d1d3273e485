#include "kernels/magnitudes.h"

#include "kernels/convert.h"

namespace convkit::detail {
namespace {

template <class Integer>
Magnitudes measure_bits(const std::byte* data, Offset count, Offset step,
                        double (*decode)(Integer)) {
  using V = Vec<Integer>;
  const auto* from = reinterpret_cast<const Integer*>(data);
  Integer low = kWithoutSign<Integer>;
  Integer high = 0;
  if (step == 1 && count >= kWidth<V>) {
    V lows = splat<V>(low);
    V highs = {};
    // The last vector overlaps the one before it.
    for (Offset i = 0; i < count; i += kWidth<V>) {
      const V bits = load<V>(from + lesser(i, count - kWidth<V>)) & kWithoutSign<Integer>;
      lows = bits < lows ? bits : lows;
      highs = highs < bits ? bits : highs;
    }
    low = static_cast<Integer>(-largest_lane(-lows));
    high = largest_lane(highs);
  } else {
    for (Offset i = 0; i < count; ++i) {
      const auto bits =
          static_cast<Integer>(load<Integer>(from + i * step) & kWithoutSign<Integer>);
      low = lesser(low, bits);
      high = high < bits ? bits : high;
    }
  }
  return {decode(low), decode(high)};
}

template <class Float, class Integer>
double decode(Integer bits) {
  return bit_cast<Float>(bits);
}

template <Floats (*kWiden)(Halves)>
double decode_half(std::int16_t bits) {
  return kWiden(splat<Halves>(static_cast<std::uint16_t>(bits)))[0];
}

Magnitudes measure(const std::byte* from, DType dtype, Offset count, Offset step) {
  if (dtype == DType::float32) return measure_bits<std::int32_t>(from, count, step, decode<float>);
  if (dtype == DType::float64) return measure_bits<std::int64_t>(from, count, step, decode<double>);
  return measure_bits<std::int16_t>(
      from, count, step,
      dtype == DType::float16 ? decode_half<from_float16> : decode_half<from_bfloat16>);
}

}  // namespace

template <>
const MagnitudeKernels& kernel_table<MagnitudeKernels, CONVKIT_ISA_VARIANT>() {
  static constexpr MagnitudeKernels kKernels = {measure};
  return kKernels;
}

}  // namespace convkit::detail
