// Kernels that convert between floats, 32-bit sums and 8-bit levels.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/table.h"

namespace convkit::detail {

/// How a stored byte gives its level, the integer less the zero point: `(byte ^ flip) - zero`.
struct ByteCode {
  int flip = 0;
  int zero = 0;
};

/// Clamps to `[low, high]`, rounds halves to even and adds `zero_point`. A NaN gives `low`.
struct ByteRounding {
  float low = 0;
  float high = 0;
  int zero_point = 0;
};

/// Turns a block of sums into results. For row `m` and column `n`, in wrapping integers and then in
/// float32:
///
///   total = sums[m * stride + n] + offsets[n] - input_zero * column_sums[n]
///   value = total * (scales[n] * input_scale / output_scale) + biases[n] / output_scale
///
/// A null list is left out. The lists, and the rows of `sums`, are read in whole vectors. Exactly
/// `columns` elements are written from `y + y_rows[m]` on.
struct Requantize {
  enum class Result : std::uint8_t {
    /// `total`, as int32.
    totals,
    /// `value`, clamped to the bounds of `first`. A NaN stays NaN.
    floats,
    /// `value`, rounded by `first` to 8 bits.
    bytes,
    /// `level * own_factor + other's level * other_factor`, rounded by `second` to 8 bits.
    /// `level` is `value` rounded by `first`, without its zero point. `other` may be null.
    added,
  };

  const std::byte* sums = nullptr;
  /// Whether `sums` holds float32 in place of int32. The result is then not `totals`.
  bool are_floats = false;
  Offset stride = 0;
  Offset rows = 0;
  Offset columns = 0;
  const std::int32_t* offsets = nullptr;
  const std::int32_t* column_sums = nullptr;
  std::int32_t input_zero = 0;
  const float* scales = nullptr;
  const float* biases = nullptr;
  float input_scale = 1;
  float output_scale = 1;

  Result result = Result::floats;
  ByteRounding first = {};
  ByteRounding second = {};
  float own_factor = 1;
  float other_factor = 0;
  const std::uint8_t* other = nullptr;
  const Offset* other_rows = nullptr;
  ByteCode other_code = {};
  /// 256 bytes, which replace those of an 8-bit result.
  const std::uint8_t* table = nullptr;
  std::byte* y = nullptr;
  const Offset* y_rows = nullptr;
};

/// Rows of adjacent elements. The strides count elements.
struct RowBlock {
  Offset rows;
  Offset columns;
  Offset from_stride = 0;
  Offset to_stride = 0;
};

/// `to[k * kWidth + n] = (level(k, n) - zeros[n]) * scales[n]` for `depth` values of `k`. The level
/// is `levels[k * kWidth + n]`. With `nibbles`, it is the low half of `levels[k / 2 * kWidth + n]`
/// for an even `k` and the high half for an odd one, and `depth` is even.
struct Expand {
  static constexpr Offset kWidth = 64;

  float* to;
  const std::uint8_t* levels;
  bool nibbles;
  Offset depth;
  const float* scales;
  const float* zeros;
};

/// `y = rounding((a + b) / scale)`, or the same with `a * b`, on rows of adjacent elements. `a` is
/// a level times its scale. So is `b`, unless it is float32.
struct CombineBytes {
  struct Operand {
    const std::byte* data;
    Offset stride;
    ByteCode code;
    float scale;
  };

  bool multiplies;
  bool b_is_float;
  Operand a;
  Operand b;
  std::uint8_t* y;
  Offset y_stride;
  Offset rows;
  /// At least `QuantizeKernels::lanes`.
  Offset columns;
  float scale;
  ByteRounding rounding;
};

/// `y[y_rows[m] + c]` is the largest of `x[x_rows[m] + x_taps[t] + c]`, compared after `^ flip`.
/// There is at least one tap.
struct LargestBytes {
  const std::uint8_t* x;
  std::uint8_t* y;
  Offset channels;
  Offset rows;
  const Offset* x_rows;
  const Offset* y_rows;
  Offset taps;
  const Offset* x_taps;
  int flip;
};

struct QuantizeKernels {
  void (*requantize)(const Requantize& job);
  /// `to = rounding(from / scale)`.
  void (*quantize)(std::uint8_t* to, const float* from, Offset count, float scale,
                   const ByteRounding& rounding);
  /// `to = level(from) * scale`.
  void (*dequantize)(float* to, const std::uint8_t* from, const RowBlock& rows, ByteCode code,
                     float scale);
  /// `to = table[from]`. The two may be the same.
  void (*look_up)(std::uint8_t* to, const std::uint8_t* from, Offset count,
                  const std::uint8_t* table);
  /// Widens `[range[0], range[1]]` to hold the elements. A NaN among them makes `range[1]` NaN.
  void (*widen_range)(float* range, const float* from, const RowBlock& rows);
  void (*expand)(const Expand& job);
  void (*largest)(const LargestBytes& job);
  void (*combine)(const CombineBytes& job);
  Offset lanes;
};

}  // namespace convkit::detail
