// Conversion of adjacent elements between the eight types, by way of float32 and float64.
#pragma once

#include <cstdint>

#include "convkit/tensor.h"
#include "kernels/vec.h"

namespace convkit::detail {
namespace {

/// The most elements that `convert_run` takes.
constexpr Offset kConvertRun = 256;

constexpr Offset size_of(DType dtype) { return (0x18412284 >> (4 * static_cast<int>(dtype))) & 15; }

/// `to[i] = f(from[i])`, where `f` takes and gives vectors of `N` lanes.
template <class To, class From, int N, class F>
CONVKIT_INLINE void map_run(void* to_bytes, const void* from_bytes, Offset count, F f) {
  auto* to = static_cast<To*>(to_bytes);
  const auto* from = static_cast<const From*>(from_bytes);
  for (; count >= N; count -= N, to += N, from += N) store(to, f(load<Vec<From, N>>(from)));
  if (count > 0) store_first(to, f(load_first<Vec<From, N>>(from, count)), count);
}

template <class To, class From, int N = kLanes<double>>
void cast_run(void* to, const void* from, Offset count) {
  map_run<To, From, N>(to, from, count, [](Vec<From, N> v) { return convert<Vec<To, N>>(v); });
}

using Floats = Vec<float>;
using Words = Bits<Floats>;
using Halves = Vec<std::uint16_t, kLanes<float>>;
using Unsigned = Vec<std::uint32_t, kLanes<float>>;

// None of these four makes or reads a float32 denormal, so they work where those are flushed.
CONVKIT_INLINE Floats from_float16(Halves half) {
  const auto bits = convert<Words>(half);
  const Words magnitude = bits & 0x7fff;
  const Words normal = (magnitude << 13) +
                       (magnitude >= 0x7c00 ? splat<Words>(0x70000000) : splat<Words>(0x38000000));
  const auto denormal = bit_cast<Words>(convert<Floats>(magnitude) * 0x1p-24F);
  return bit_cast<Floats>((magnitude < 0x400 ? denormal : normal) |
                          bit_cast<Words>(bit_cast<Unsigned>(bits & 0x8000) << 16));
}

CONVKIT_INLINE Halves to_float16(Floats value) {
  const auto magnitude = bit_cast<Words>(abs(value));
  const auto bits = bit_cast<Unsigned>(magnitude);
  // Adding a half leaves a multiple of 2^-24, rounded to even, in the low bits.
  const Words denormal = bit_cast<Words>(abs(value) + 0.5F) - 0x3f000000;
  const auto normal = bit_cast<Words>((bits - 0x38000000U + 0xfffU + ((bits >> 13) & 1U)) >> 13);
  Words half = magnitude < 0x38800000 ? denormal : normal;
  half = magnitude >= 0x47800000 ? splat<Words>(0x7c00) : half;
  half = magnitude > 0x7f800000 ? splat<Words>(0x7e00) : half;
  return convert<Halves>(half | ((bit_cast<Words>(value) >> 16) & 0x8000));
}

CONVKIT_INLINE Floats from_bfloat16(Halves half) {
  return bit_cast<Floats>(convert<Unsigned>(half) << 16);
}

CONVKIT_INLINE Halves to_bfloat16(Floats value) {
  const auto bits = bit_cast<Unsigned>(value);
  const Unsigned rounded = (bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16;
  return convert<Halves>(is_nan(value) ? splat<Unsigned>(0x7fc0) : rounded);
}

/// Truncates and saturates. `max` drops a NaN in its second place.
CONVKIT_INLINE Vec<std::uint8_t, kLanes<float>> to_uint8(Floats value) {
  const Floats held = min(max(Floats{}, value), splat<Floats>(255));
  return convert<Vec<std::uint8_t, kLanes<float>>>(convert<Words>(held));
}

/// Rounds to the neighbour with an odd last bit, after which a second rounding is exact.
CONVKIT_INLINE float round_to_odd(double value) {
  const auto rounded = static_cast<float>(value);
  if (rounded == value || is_nan(value)) return rounded;
  const std::uint32_t away = abs<double>(rounded) > abs(value) ? 1 : 0;
  return bit_cast<float>((bit_cast<std::uint32_t>(rounded) - away) | 1U);
}

template <class T>
void saturate_run(void* to, const void* from, Offset count, T lowest, T highest) {
  map_run<T, double, 1>(to, from, count, [=](double value) -> T {
    if (value >= static_cast<double>(highest)) return highest;
    if (value > static_cast<double>(lowest)) return static_cast<T>(value);
    return is_nan(value) ? 0 : lowest;
  });
}

/// Converts one step of the way from `type` to `goal`, and returns the type reached.
inline DType convert_step(void* to, const void* from, Offset count, DType type, DType goal) {
  constexpr int kN = kLanes<float>;
  if (type == DType::float32 && goal == DType::float16) {
    map_run<std::uint16_t, float, kN>(to, from, count, [](Floats v) { return to_float16(v); });
  } else if (type == DType::float32 && goal == DType::bfloat16) {
    map_run<std::uint16_t, float, kN>(to, from, count, [](Floats v) { return to_bfloat16(v); });
  } else if (type == DType::float32 && goal == DType::uint8) {
    map_run<std::uint8_t, float, kN>(to, from, count, [](Floats v) { return to_uint8(v); });
  } else if (type == DType::float16) {
    map_run<float, std::uint16_t, kN>(to, from, count, [](Halves v) { return from_float16(v); });
    return DType::float32;
  } else if (type == DType::bfloat16) {
    map_run<float, std::uint16_t, kN>(to, from, count, [](Halves v) { return from_bfloat16(v); });
    return DType::float32;
  } else if (type == DType::uint8 || type == DType::boolean) {
    cast_run<float, std::uint8_t, kN>(to, from, count);
    return DType::float32;
  } else if (type != DType::float64) {
    if (type == DType::float32) cast_run<double, float>(to, from, count);
    if (type == DType::int32) cast_run<double, std::int32_t, 1>(to, from, count);
    if (type == DType::int64) cast_run<double, std::int64_t, 1>(to, from, count);
    return DType::float64;
  } else if (goal == DType::float32) {
    cast_run<float, double>(to, from, count);
  } else if (goal == DType::uint8) {
    saturate_run<std::uint8_t>(to, from, count, 0, UINT8_MAX);
  } else if (goal == DType::int32) {
    saturate_run<std::int32_t>(to, from, count, INT32_MIN, INT32_MAX);
  } else if (goal == DType::int64) {
    saturate_run<std::int64_t>(to, from, count, INT64_MIN, INT64_MAX);
  } else if (goal == DType::boolean) {
    map_run<std::uint8_t, double, 1>(to, from, count,
                                     [](double v) -> std::uint8_t { return v != 0 ? 1 : 0; });
  } else {
    map_run<float, double, 1>(to, from, count, [](double v) { return round_to_odd(v); });
    return DType::float32;
  }
  return goal;
}

/// Room for a run of any type.
struct Run {
  alignas(64) std::byte bytes[kConvertRun * 8];
};

/// Converts up to `kConvertRun` elements. The result is `from` itself or lies in one of `spare`.
inline const std::byte* convert_run(const std::byte* from, Offset count, DType type, DType goal,
                                    Run (&spare)[2]) {
  while (type != goal) {
    std::byte* to = from == spare[0].bytes ? spare[1].bytes : spare[0].bytes;
    type = convert_step(to, from, count, type, goal);
    from = to;
  }
  return from;
}

}  // namespace
}  // namespace convkit::detail
