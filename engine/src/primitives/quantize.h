// Quantised tensors, and products of them. A plan replaces most of these primitives with float
// arithmetic: see graph/passes/quantization.cc.
#pragma once

#include "primitives/builder.h"
#include "primitives/conv_spec.h"

namespace convkit::detail {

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
  /// Whether `x` is known to be what dequantising the result gives.
  bool is_lossless = false;
};

/// `(x - zero_point) * scale`, in float32.
struct Dequantize final : PrimitiveOf<Dequantize> {
  static constexpr char kName[] = "Dequantize";
  CONVKIT_PRIMITIVE_RULES;
  bool reach(ReachFinder& rows) const override;
  [[nodiscard]] bool takes_linear_time() const override { return true; }
};

Value dequantize(Builder& b, const Quantized& quantized);

/// The float32 scale and the uint8 zero point that spread a float32 tensor, and 0, over 8 bits.
struct ChooseQuantization final : PrimitiveOf<ChooseQuantization> {
  static constexpr char kName[] = "ChooseQuantization";
  CONVKIT_PRIMITIVE_RULES;
  [[nodiscard]] bool takes_linear_time() const override { return true; }
};

/// The exact int32 sums of a convolution or, without `conv`, of a `MatMul`. Both inputs are float32
/// and hold whole numbers from -255 to 255. A sum that does not fit wraps around.
struct IntegerProduct final : PrimitiveOf<IntegerProduct> {
  static constexpr char kName[] = "IntegerProduct";
  explicit IntegerProduct(const std::optional<ConvSpec>& conv) : conv(conv) {}
  CONVKIT_PRIMITIVE_RULES;

  /// The same product of any floats, with their rounding.
  [[nodiscard]] Value in_floats(Builder& b, const Value& x, const Value& weight) const;
  /// The exact result, computed by other primitives.
  [[nodiscard]] Value exactly(Builder& b, const Value& x, const Value& weight) const;

  std::optional<ConvSpec> conv;
};

}  // namespace convkit::detail
