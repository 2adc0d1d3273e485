// What the quantised operators share. The table is in quantized.cc, and the products are in
// quantized_products.cc.
#pragma once

#include "onnx/operators/definition.h"
#include "primitives/quantized_weight.h"

namespace convkit::detail::onnx {

/// `x` with the scale and the zero point at those places among the node's inputs. One that is left
/// out, or whose place is `kNone`, is 1 or 0. A vector of them runs along `axis` of `x`.
Quantized operand(Call& call, const Value& x, std::size_t scale, std::size_t zero_point,
                  Index axis = -1);
/// Quantises `y` with the scale at `place` and the zero point after it. Without a zero point, the
/// result has the type `dtype`.
Value quantized_result(Call& call, const Value& y, std::size_t place, DType dtype);
/// Quantises `x` to uint8 by its own range.
Quantized quantize_dynamically(Builder& b, const Value& x);

/// These turn an image that has its channels last, if `is_last`, into ONNX's usual order and back.
Value to_channels_first(Builder& b, const Value& x, bool is_last);
Value from_channels_first(Builder& b, const Value& x, bool is_last);

Value qlinear_conv(Call& call);
Value qlinear_matmul(Call& call);
Value qgemm(Call& call);
Value conv_integer(Call& call);
Value matmul_integer(Call& call);
Value matmul_integer_to_float(Call& call);
Value dynamic_quantize_matmul(Call& call);
Value matmul_n_bits(Call& call);
Value gather_block_quantized(Call& call);

}  // namespace convkit::detail::onnx
