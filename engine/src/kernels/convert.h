// Conversion of adjacent elements between any two types. A conversion takes one to three steps, by
// way of int32, float32 and float64, so the code grows with the number of types and not its square.
#pragma once

#include <cstdint>

#include "convkit/tensor.h"
#include "kernels/vec.h"

namespace convkit::detail {
namespace {

/// The most elements that `convert_run` takes.
constexpr Offset kConvertRun = 512;
/// Steps work on whole vectors, so they read and write up to the next multiple of this count.
constexpr Offset kConvertUnit = kLanes<float>;

constexpr Offset size_of(DType dtype) {
  return static_cast<Offset>(0x22118412284 >> (4 * static_cast<int>(dtype))) & 15;
}

/// Converts integer lanes to another width, keeping the low bits. It doubles or halves the width
/// one step at a time, because GCC takes a vector apart for any larger step.
template <class To, class V>
CONVKIT_INLINE Vec<To, kWidth<V>> with_lanes_of(V v) {
  if constexpr (sizeof(To) == 4 * sizeof(Lane<V>) || 4 * sizeof(To) == sizeof(Lane<V>)) {
    return convert<Vec<To, kWidth<V>>>(convert<Vec<std::int16_t, kWidth<V>>>(v));
  } else {
    return convert<Vec<To, kWidth<V>>>(v);
  }
}

/// The arguments of one step.
struct ConvertStep {
  void* to;
  const void* from;
  Offset count;

  /// `to[i] = f(from[i])`, where `f` takes and gives vectors of `N` lanes.
  template <class To, class From, int N = kLanes<float>, class F>
  CONVKIT_INLINE void each(F f) const {
    auto* target = static_cast<To*>(to);
    const auto* source = static_cast<const From*>(from);
    for (Offset left = count; left > 0; left -= N, target += N, source += N) {
      store(target, f(load<Vec<From, N>>(source)));
    }
  }

  template <class To, class From, int N = kLanes<double>>
  CONVKIT_INLINE void cast() const {
    each<To, From, N>([](Vec<From, N> v) { return convert<Vec<To, N>>(v); });
  }
};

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

/// Rounds to the neighbour with an odd last bit, after which a second rounding is exact.
CONVKIT_INLINE float round_to_odd(double value) {
  const auto rounded = static_cast<float>(value);
  if (rounded == value || is_nan(value)) return rounded;
  const std::uint32_t away = abs<double>(rounded) > abs(value) ? 1 : 0;
  return bit_cast<float>((bit_cast<std::uint32_t>(rounded) - away) | 1U);
}

constexpr bool is_narrow_integer(DType dtype) {
  return dtype == DType::uint8 || dtype > DType::boolean;
}

/// Holds each lane between two bounds, and turns NaN into 0.
template <class V>
CONVKIT_INLINE V saturate(V v, V lowest, V highest) {
  return min(max(is_nan(v) ? V{} : v, lowest), highest);
}

/// Converts float32 or int32 to an integer type of 8 or 16 bits.
template <class From>
void narrow(const ConvertStep& step, DType goal, bool wraps) {
  using V = Vec<From>;
  const std::int32_t values = size_of(goal) == 1 ? 0x100 : 0x10000;
  const std::int32_t first = goal == DType::int8 || goal == DType::int16 ? -values / 2 : 0;
  const V lowest = splat<V>(static_cast<From>(wraps ? INT32_MIN : first));
  const V highest = splat<V>(static_cast<From>(wraps ? INT32_MAX : first + values - 1));
  const auto held = [=](V v) { return convert<Words>(saturate(v, lowest, highest)); };
  if (size_of(goal) == 1) {
    step.each<std::uint8_t, From>([=](V v) { return with_lanes_of<std::uint8_t>(held(v)); });
  } else {
    step.each<std::uint16_t, From>([=](V v) { return with_lanes_of<std::uint16_t>(held(v)); });
  }
}

template <class From>
void to_bool(const ConvertStep& step) {
  step.each<std::uint8_t, From>(
      [](Vec<From> v) { return with_lanes_of<std::uint8_t>((v != 0) & 1); });
}

// Each function below converts one step of the way to `goal`, and returns the type that it reached.

template <class From>
DType step_from_narrow(const ConvertStep& step, DType goal) {
  using V = Vec<From, kLanes<float>>;
  if (goal > DType::bfloat16) {
    step.each<std::int32_t, From>([](V v) { return with_lanes_of<std::int32_t>(v); });
    return DType::int32;
  }
  step.each<float, From>([](V v) { return convert<Floats>(with_lanes_of<std::int32_t>(v)); });
  return DType::float32;
}

inline DType step_from_int32(const ConvertStep& step, DType goal, bool wraps) {
  if (is_narrow_integer(goal)) {
    narrow<std::int32_t>(step, goal, wraps);
  } else if (goal == DType::boolean) {
    to_bool<std::int32_t>(step);
  } else if (goal == DType::int64) {
    step.cast<std::int64_t, std::int32_t>();
  } else if (goal == DType::float32) {
    step.cast<float, std::int32_t, kLanes<float>>();
  } else {
    step.cast<double, std::int32_t>();
    return DType::float64;
  }
  return goal;
}

inline DType step_from_int64(const ConvertStep& step, DType goal, bool wraps) {
  using V = Vec<std::int64_t>;
  if (goal <= DType::bfloat16) {
    step.cast<double, std::int64_t, 1>();
    return DType::float64;
  }
  if (wraps && goal != DType::boolean) {
    step.cast<std::int32_t, std::int64_t>();
  } else {
    step.each<std::int32_t, std::int64_t, kWidth<V>>([](V v) {
      return with_lanes_of<std::int32_t>(min(max(v, splat<V>(INT32_MIN)), splat<V>(INT32_MAX)));
    });
  }
  return DType::int32;
}

inline DType step_from_float32(const ConvertStep& step, DType goal) {
  if (is_narrow_integer(goal)) {
    narrow<float>(step, goal, false);
  } else if (goal == DType::boolean) {
    to_bool<float>(step);
  } else if (goal == DType::int32) {
    step.each<std::int32_t, float>([](Floats v) {
      const Floats held = saturate(v, splat<Floats>(-0x1p31F), splat<Floats>(0x1p31F - 128));
      return v >= 0x1p31F ? splat<Words>(INT32_MAX) : convert<Words>(held);
    });
  } else if (goal == DType::float16) {
    step.each<std::uint16_t, float>([](Floats v) { return to_float16(v); });
  } else if (goal == DType::bfloat16) {
    step.each<std::uint16_t, float>([](Floats v) { return to_bfloat16(v); });
  } else {
    step.cast<double, float>();
    return DType::float64;
  }
  return goal;
}

inline DType step_from_float64(const ConvertStep& step, DType goal) {
  using V = Vec<double>;
  if (goal == DType::float32) {
    step.cast<float, double>();
  } else if (goal <= DType::bfloat16) {
    step.each<float, double, 1>([](double v) { return round_to_odd(v); });
    return DType::float32;
  } else if (goal == DType::boolean) {
    step.each<std::uint8_t, double, 1>([](double v) -> std::uint8_t { return v != 0 ? 1 : 0; });
  } else if (goal == DType::int64) {
    step.each<std::int64_t, double, 1>([](double v) -> std::int64_t {
      return v >= 0x1p63 ? INT64_MAX : static_cast<std::int64_t>(saturate(v, -0x1p63, 0x1p63));
    });
  } else {
    step.each<std::int32_t, double, kWidth<V>>([](V v) {
      return convert<Vec<std::int32_t, kWidth<V>>>(
          saturate(v, splat<V>(INT32_MIN), splat<V>(INT32_MAX)));
    });
    return DType::int32;
  }
  return goal;
}

[[gnu::noinline]] inline DType convert_step(const ConvertStep& step, DType type, DType goal,
                                            bool wraps) {
  switch (type) {
    case DType::float32:
      return step_from_float32(step, goal);
    case DType::float64:
      return step_from_float64(step, goal);
    case DType::float16:
      step.each<float, std::uint16_t>([](Halves v) { return from_float16(v); });
      break;
    case DType::bfloat16:
      step.each<float, std::uint16_t>([](Halves v) { return from_bfloat16(v); });
      break;
    case DType::uint8:
    case DType::boolean:
      return step_from_narrow<std::uint8_t>(step, goal);
    case DType::int8:
      return step_from_narrow<std::int8_t>(step, goal);
    case DType::int16:
      return step_from_narrow<std::int16_t>(step, goal);
    case DType::uint16:
      return step_from_narrow<std::uint16_t>(step, goal);
    case DType::int32:
      return step_from_int32(step, goal, wraps);
    case DType::int64:
      return step_from_int64(step, goal, wraps);
  }
  return DType::float32;
}

/// Whether a conversion takes a single step. It may answer no for a rare one that does.
constexpr bool converts_at_once(DType type, DType goal) {
  if (type == DType::float32) return goal != DType::int64;
  if (type == DType::int32) return goal != DType::float16 && goal != DType::bfloat16;
  if (goal == DType::float32) return type != DType::int64;
  return goal == DType::int32 && type != DType::float16 && type != DType::bfloat16;
}

/// Room for a run of any type.
struct CopyRun {
  alignas(64) std::byte bytes[kConvertRun * 8];
};

/// Converts up to `kConvertRun` elements, where `from` is readable up to the next `kConvertUnit`.
/// The result is `from` itself or lies in one of `spare`. `wraps` is for two integer types alone.
inline const std::byte* convert_run(const std::byte* from, Offset count, DType type, DType goal,
                                    CopyRun (&spare)[2], bool wraps = false) {
  while (type != goal) {
    std::byte* to = from == spare[0].bytes ? spare[1].bytes : spare[0].bytes;
    type = convert_step({to, from, count}, type, goal, wraps);
    from = to;
  }
  return from;
}

}  // namespace
}  // namespace convkit::detail
