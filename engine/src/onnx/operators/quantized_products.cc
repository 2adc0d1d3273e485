// The quantised convolutions and products of matrices.
#include "onnx/operators/quantized.h"
#include "onnx/operators/window.h"
#include "primitives/gather.h"

namespace convkit::detail::onnx {
namespace {

using Op = ElementOp;

constexpr Index kRows = -2;

/// Whether the model may return a quantised tensor. Rounded sums could then change an output by a
/// step, so the products compute exact ones.
bool returns_integers(const Network& network) {
  for (std::size_t i = 0; i < network.outputs.size(); ++i) {
    const DType dtype = network.outputs[i].dtype;
    const bool is_quantized =
        !is_float(dtype) && dtype != DType::boolean && element_size(dtype) <= 2;
    if (is_quantized || !network.typed_outputs[i]) return true;
  }
  return false;
}

/// The places of a weight, its scale and its zero point among a node's inputs.
using Places = std::array<std::size_t, 3>;
constexpr Places kQLinearWeight = {3, 4, 5};
constexpr Places kIntegerWeight = {1, kNone, 3};
constexpr Places kSecondInput = {1, 2, 3};

/// `y` plus a `bias` that may be absent.
Value biased(Builder& b, const Value& y, const Value& bias) {
  if (!bias) return y;
  Value sum = b.map(Op::add, y, bias);
  if (sum.shape() != y.shape()) fail("cannot add {} to {}", {bias.shape(), y.shape()});
  return sum;
}

/// The two operands of a convolution or, without `spec`, of a product of matrices.
class Product {
 public:
  Product(Call& call, const Quantized& x, const Places& places,
          const std::optional<ConvSpec>& spec = {})
      : call_(call), b_(call.b), x_(x), places_(places), product_(spec) {
    const Value& given = call[places[0]];
    weight_ = operand(call, call.integer("transB") != 0 ? b_.permute(given, {1, 0}) : given,
                      places[1], places[2], spec ? 0 : -1);
    for (const DType dtype : {x.x.dtype(), given.dtype()}) {
      if (element_size(dtype) != 1) fail("an operand is {}, not int8 or uint8", {dtype});
    }
    // A scale that differed along the summed axis could not be applied to the sums.
    const auto varies_along = [](const Quantized& q, std::size_t from_end) {
      const Shape& shape = q.scale.shape();
      return shape.size() >= from_end && shape[shape.size() - from_end] != 1;
    };
    const bool is_vector = given.shape().size() == 1;
    if (spec ? x.scale.size() != 1 ||
                   (weight_.scale.size() != 1 && call.shape(places[1]).size() != 1)
             : varies_along(x, 1) || varies_along(weight_, is_vector ? 1 : 2)) {
      fail("a scale must not differ along an axis that is summed");
    }
  }

  /// The product of the dequantised operands.
  Value in_floats() const {
    const Value x = dequantize(b_, x_);
    const auto weight = [&] {
      return QuantizedWeight{DequantizeWeight(weight_.x.shape()), weight_};
    };
    return product_.in_floats(b_, x, call_.lowering.dequantized(call_.node, places_, weight));
  }

  /// The exact product of the operands less their zero points, in int32.
  Value sums() const {
    Value x = x_.x;
    Value weight = weight_.x;
    // A vector is a matrix of one row or one column, whose axis the result lacks.
    const bool is_row = x.shape().size() == 1;
    const bool is_column = weight.shape().size() == 1;
    if (is_row) x = b_.reshape(x, {1, x.size()});
    if (is_column) weight = b_.reshape(weight, {weight.size(), 1});
    Value zeros = weight_.zero_point;
    if (is_column && zeros.size() > 1) zeros = b_.reshape(zeros, {zeros.size(), 1});
    const Value y = b_.apply(product_, {x, weight, x_.zero_point, zeros});
    const unsigned added = (is_row ? 1U : 0U) | (is_column ? 2U : 0U);
    return b_.reshape(y, without_axes(y.shape(), added << (y.shape().size() - 2)));
  }

  /// `alpha` times the sums and an optional int32 `bias`, quantised with the scale at `place`.
  /// Without that scale, the result is float32.
  Value requantized(Value bias, std::size_t place, double alpha = 1) const {
    if (bias && bias.dtype() != DType::int32) fail("the bias is {}, not int32", {bias.dtype()});
    if (bias) bias = per_channel(bias);
    Value unit = b_.map(Op::mul, x_.scale, per_channel(weight_.scale));
    const bool is_integer_layer = call_.lowering.are_weights(call_.node, places_) &&
                                  (product_.conv || weight_.x.shape().size() == 2) &&
                                  x_.scale.size() == 1 && x_.zero_point.size() == 1;
    if (!call_[place] || is_integer_layer || !returns_integers(call_.lowering.network)) {
      Value y = in_floats();
      if (bias) y = biased(b_, y, b_.map(Op::mul, b_.cast(bias, DType::float32), unit));
      if (alpha != 1) y = b_.map(Op::mul, y, alpha);
      return call_[place] ? quantized_result(call_, y, place, x_.x.dtype()) : y;
    }
    // This rounds where ONNX Runtime does: the sums, the factor and their product, each to float32.
    const Value exact = sums();
    const MapStep add_bias = {Op::add, bias ? Operand(bias) : Operand(0.0)};
    const Value total = b_.map_chain(exact, {&add_bias, 1}, DType::float32);
    if (total.shape() != exact.shape()) fail("cannot add {} to {}", {bias.shape(), exact.shape()});
    unit = b_.map(Op::mul, unit, alpha);
    const Value scale = b_.reshape(b_.cast(call_[place], DType::float32), {});
    const Value steps = b_.map(Op::round, b_.map(Op::mul, total, b_.map(Op::div, unit, scale)));
    return quantized_result(call_, b_.map(Op::mul, steps, scale), place, x_.x.dtype());
  }

 private:
  /// One value for each output channel, shaped to broadcast to the result.
  Value per_channel(const Value& list) const {
    if (!product_.conv) return list;
    return b_.reshape(list, joined({list.size()}, repeated(x_.x.shape().size() - 2, 1)));
  }

  Call& call_;
  Builder& b_;
  Quantized x_;
  Quantized weight_;
  Places places_;
  IntegerProduct product_;
};

Product convolution(Call& call, const Quantized& x, const Places& weight) {
  const ConvSpec spec = {.layout = Layout::channels_first,
                         .groups = call.integer("group", 1),
                         .window = window_spec(call, x.x.shape(), part(call.shape(weight[0]), 2)),
                         .gives_hints = false};
  return {call, x, weight, spec};
}

/// The weight of MatMulNBits, which is `[N, K]`.
QuantizedWeight n_bits_weight(Call& call) {
  Builder& b = call.b;
  const Index bits = call.integer("bits", 4);
  const Index size = call.integer("block_size");
  const Shape shape = {call.integer("N"), call.integer("K")};
  if (bits != 2 && bits != 4 && bits != 8) fail(ErrorCode::unsupported, "bits is {}", {bits});
  if (call[4]) fail(ErrorCode::unsupported, "g_idx is not supported");
  if (shape[0] < 1 || shape[1] < 1 || size < 1) fail("N, K and block_size must be above 0");
  const Shape blocks = {shape[0], (shape[1] - 1) / size + 1};
  Value zero_point = b.filled(1 << (bits - 1), DType::uint8, {});
  if (call[3]) {
    zero_point = is_float(call.dtype(3)) ? b.reshape(call[3], blocks)
                                         : unpacked(b, call[3], blocks[0], blocks[1], bits);
  }
  DequantizeWeight primitive(shape);
  primitive.bits = bits;
  primitive.block = size;
  primitive.axis = 1;
  return {primitive, {call[1], b.reshape(call[2], blocks), zero_point}};
}

}  // namespace

Value qlinear_conv(Call& call) {
  const bool is_last = call.integer("channels_last") != 0;
  const Quantized x = operand(call, to_channels_first(call.b, call[0], is_last), 1, 2);
  const Value y = convolution(call, x, kQLinearWeight).requantized(call[8], 6);
  return from_channels_first(call.b, y, is_last);
}

Value qlinear_matmul(Call& call) {
  const Quantized x = operand(call, call[0], 1, 2, kRows);
  return Product(call, x, kQLinearWeight).requantized({}, 6);
}

Value qgemm(Call& call) {
  for (const std::size_t place : {0U, 3U}) {
    if (call.shape(place).size() != 2) fail("input {} is not a matrix", {call.shape(place)});
  }
  const Value left = call.integer("transA") != 0 ? call.b.permute(call[0], {1, 0}) : call[0];
  return Product(call, operand(call, left, 1, 2, kRows), kQLinearWeight)
      .requantized(call[6], 7, call.real("alpha", 1));
}

Value conv_integer(Call& call) {
  const Quantized x = operand(call, call[0], kNone, 2, 1);
  return convolution(call, x, kIntegerWeight).sums();
}

Value matmul_integer(Call& call) {
  const Quantized x = operand(call, call[0], kNone, 2, kRows);
  return Product(call, x, kIntegerWeight).sums();
}

Value matmul_integer_to_float(Call& call) {
  const Quantized x = operand(call, call[0], 2, 4, kRows);
  const Value y = Product(call, x, {1, 3, 5}).in_floats();
  return biased(call.b, y, call[6]);
}

Value dynamic_quantize_matmul(Call& call) {
  const Quantized x = quantize_dynamically(call.b, call[0]);
  const Value y = Product(call, x, kSecondInput).in_floats();
  return biased(call.b, y, call[4]);
}

Value matmul_n_bits(Call& call) {
  Builder& b = call.b;
  const Value weight =
      call.lowering.dequantized(call.node, kSecondInput, [&] { return n_bits_weight(call); });
  return biased(b, b.matmul(call[0], b.permute(weight, {1, 0})), call[5]);
}

// The rows are taken first, so that the table stays as the file has it.
Value gather_block_quantized(Call& call) {
  Builder& b = call.b;
  const Index axis = call.integer("quantize_axis", 1);
  if (call.rank() != 2 || call.integer("gather_axis") != 0 || (axis != 1 && axis != -1))
    fail(ErrorCode::unsupported, "the table must be a matrix with its blocks along the rows");
  const Index count = call[1].size();
  const auto rows = [&](std::size_t place) {
    if (call.shape(place).size() != 2) fail("input {} is not a matrix", {call.shape(place)});
    return b.apply(Gather(0), {call[place], b.reshape(call[1], {count})});
  };
  // A type of 4 bits has been unpacked already, and its default zero point is 0.
  const bool is_bytes = call.lowering.network.names[call.node.inputs[0]].packed_bits == 0;
  const Index bits = is_bytes ? call.integer("bits", 4) : 8;
  if (bits != 2 && bits != 4 && bits != 8) fail(ErrorCode::unsupported, "bits is {}", {bits});
  const Shape shape = {count, call.shape()[1] * (8 / bits)};
  const Shape result = joined(call.shape(1), {shape[1]});
  if (element_count(shape) == 0) return b.filled(0, call.dtype(2), result);
  DequantizeWeight weight(shape);
  weight.bits = bits;
  weight.block = call.integer("block_size", 128);
  weight.axis = 1;
  const Value scales = rows(2);
  Value zero_points =
      call[3] ? rows(3) : b.filled(is_bytes ? 1 << (bits - 1) : 0, call.dtype(), {});
  if (call[3] && bits < 8) zero_points = unpacked(b, zero_points, count, scales.shape()[1], bits);
  return b.reshape(dequantize(b, weight.spread(b, {rows(0), scales, zero_points})), result);
}

}  // namespace convkit::detail::onnx
