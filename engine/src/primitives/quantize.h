// Quantised tensors, and products of them, as a file spells them. A plan joins these primitives
// into integer layers: see graph/passes/integer_layers.cc.
#pragma once

#include "kernels/quantize.h"
#include "primitives/builder.h"
#include "primitives/conv_spec.h"

namespace convkit::detail {

/// One scale and zero point of 8 bits, and the integers that may occur.
struct Quantization {
  DType dtype = DType::uint8;
  float scale = 1;
  int zero_point = 0;
  int low = 0;
  int high = 255;

  /// Narrows the range as clamping the real values does.
  void clamp(const Clamp& bounds);
  [[nodiscard]] ByteRounding rounding() const;
  bool operator==(const Quantization&) const = default;
};

/// The inputs of `Quantize` and `Dequantize`. The float32 scale and the zero point broadcast to the
/// shape of `x`.
struct Quantized {
  Value x;
  Value scale;
  Value zero_point;
};

/// `clamp(round(x / scale) + zero_point, low, high)` for a float32 `x`, in the zero point's type.
struct Quantize final : PrimitiveOf<Quantize> {
  static constexpr char kName[] = "Quantize";
  /// To the range of `bits` bits, which are signed if `dtype` is.
  Quantize(DType dtype, int bits);
  CONVKIT_PRIMITIVE_RULES;
  bool reach(ReachFinder& rows) const override;
  [[nodiscard]] bool takes_linear_time() const override { return true; }

  double low;
  double high;
};

/// `(x - zero_point) * scale`, in float32.
struct Dequantize final : PrimitiveOf<Dequantize> {
  static constexpr char kName[] = "Dequantize";
  CONVKIT_PRIMITIVE_RULES;
  bool reach(ReachFinder& rows) const override;
  [[nodiscard]] bool takes_linear_time() const override { return true; }
};

Value dequantize(Builder& b, const Quantized& quantized);

/// Quantises a float32 tensor to uint8 by its own range, which is widened to hold 0. The outputs
/// are the integers, the scale and the zero point. An optional second input holds that range.
struct QuantizeDynamically final : PrimitiveOf<QuantizeDynamically> {
  static constexpr char kName[] = "QuantizeDynamically";
  CONVKIT_PRIMITIVE_RULES;
  [[nodiscard]] bool takes_linear_time() const override { return true; }
};

/// Replaces each 8-bit element by an entry of the second input, which has 256 of 8 bits. An int8 is
/// looked up by its bits.
struct LookUp final : PrimitiveOf<LookUp> {
  static constexpr char kName[] = "LookUp";
  explicit LookUp(const Quantization& target) : target(target) {}
  CONVKIT_PRIMITIVE_RULES;
  bool reach(ReachFinder& rows) const override;
  [[nodiscard]] bool takes_linear_time() const override { return true; }

  /// What the entries have been quantised as.
  Quantization target;
};

/// The exact int32 sums of a convolution or, without `conv`, of a `MatMul`. The inputs are the two
/// 8-bit operands, and then the zero point of each. A sum that does not fit wraps around.
struct IntegerProduct final : PrimitiveOf<IntegerProduct> {
  static constexpr char kName[] = "IntegerProduct";
  explicit IntegerProduct(const std::optional<ConvSpec>& conv) : conv(conv) {}
  CONVKIT_PRIMITIVE_RULES;

  /// The same product of any floats, with their rounding.
  [[nodiscard]] Value in_floats(Builder& b, const Value& x, const Value& weight) const;
  /// The exact result, computed by float primitives.
  [[nodiscard]] Value exactly(Builder& b, Inputs inputs) const;

  std::optional<ConvSpec> conv;
};

inline bool is_8_bit(DType dtype) { return dtype == DType::int8 || dtype == DType::uint8; }
/// The first element of a view of float32 or of 8-bit integers.
float first_element(const View& view);
/// A view of float32 without elements, of the shape of `view`, for the checks of float operators.
View as_floats(const View& view);

}  // namespace convkit::detail
