// The quantised operators of ONNX and of ONNX Runtime. Most dequantise their inputs, compute in
// floats and quantise the result. A plan then joins those steps into integer layers.
#include "onnx/operators/quantized.h"

#include <algorithm>

#include "onnx/operators/window.h"
#include "primitives/reduce.h"
#include "primitives/softmax.h"

namespace convkit::detail::onnx {
namespace {

using Op = ElementOp;

/// A scale or a zero point, shaped so that it broadcasts to `shape`, unless it keeps its blocks.
Value parameter(Call& call, const Value& list, const Shape& shape, Index given_axis,
                bool keeps_blocks) {
  Builder& b = call.b;
  if (list.size() == 1) return b.reshape(list, {});
  const bool is_blocked = call.integer("block_size") != 0;
  if (list.shape().size() != 1 && !is_blocked) return list;
  const std::size_t axis = resolve_axis(given_axis, shape.size());
  if (is_blocked && keeps_blocks) return list;
  if (is_blocked) return spread_blocks(b, list, shape, axis, call.integer("block_size"));
  return b.reshape(list, joined(list.shape(), repeated(shape.size() - axis - 1, 1)));
}

/// The scale and the zero point for `x`, where the integers have the type `dtype`.
Quantized with_parameters(Call& call, const Value& x, DType dtype, std::size_t scale,
                          std::size_t zero_point, Index axis, bool keeps_blocks = false) {
  Builder& b = call.b;
  if (is_float(dtype) || dtype == DType::boolean) fail("a quantised tensor is {}", {dtype});
  if (call[scale] && !is_float(call.dtype(scale))) fail("a scale is {}", {call.dtype(scale)});
  if (call[zero_point] && call.dtype(zero_point) != dtype) {
    fail("the zero point of {} elements is {}", {dtype, call.dtype(zero_point)});
  }
  const auto read = [&](std::size_t place, double otherwise, DType type) {
    return call[place] ? parameter(call, b.cast(call[place], type), x.shape(), axis, keeps_blocks)
                       : b.filled(otherwise, type, {});
  };
  return {x, read(scale, 1, DType::float32), read(zero_point, 0, dtype)};
}

/// `bits` is 0 for all those of the type.
Value quantize(Builder& b, const Quantized& q, int bits = 0) {
  const DType dtype = q.zero_point.dtype();
  if (element_size(dtype) > 2) fail(ErrorCode::unsupported, "cannot quantise to {}", {dtype});
  if (bits == 0) bits = 8 * static_cast<int>(element_size(dtype));
  return b.apply(Quantize(dtype, bits), {b.cast(q.x, DType::float32), q.scale, q.zero_point});
}

Value quantize_linear(Call& call) {
  DType dtype = call[2] ? call.dtype(2) : DType::uint8;
  int bits = 0;
  if (Index code = call.integer("output_dtype"); code != 0) {
    bits = unpack_type_code(code);
    std::string refusal;
    dtype = type_of(code, refusal).value_or(dtype);
    if (!refusal.empty()) fail(ErrorCode::unsupported, "cannot quantise to {}", {refusal});
  }
  if (call[2])
    bits = std::max<int>(bits, call.lowering.network.names[call.node.inputs[2]].packed_bits);
  return quantize(call.b, with_parameters(call, call[0], dtype, 1, 2, call.integer("axis", 1)),
                  bits);
}

Value dequantize_linear(Call& call) {
  return dequantize(call.b, operand(call, call[0], 1, 2, call.integer("axis", 1)));
}

/// Vectors and single numbers are biases and settings, which are read as floats.
std::optional<QuantizedWeight> dequantize_weight(Call& call) {
  if (!is_8_bit(call.dtype()) || call.rank() < 2 || call[0].size() < 2) return {};
  const Index axis = call.integer("axis", 1);
  DequantizeWeight primitive(call.shape());
  primitive.block = call.integer("block_size");
  if (primitive.block != 0) primitive.axis = resolve_axis(axis, call.rank());
  return {{primitive, with_parameters(call, call[0], call.dtype(), 1, 2, axis, true)}};
}

Value dynamic_quantize_linear(Call& call) {
  const Quantized q = quantize_dynamically(call.b, call[0]);
  call.give(1, q.scale);
  call.give(2, q.zero_point);
  return q.x;
}

/// The input at `place`, dequantised with the two inputs after it.
Value real_input(Call& call, std::size_t place = 0) {
  return dequantize(call.b, operand(call, call[place], place + 1, place + 2));
}

/// The result of an operator that has one quantised input.
Value unary_result(Call& call, const Value& y) {
  return quantized_result(call, y, 3, call.dtype());
}

Value binary(Call& call, Op op) {
  const Value left = real_input(call);
  return quantized_result(call, call.b.map(op, left, real_input(call, 3)), 6, call.dtype());
}

Value add(Call& call) { return binary(call, Op::add); }

Value mul(Call& call) { return binary(call, Op::mul); }

Value quantized_leaky_relu(Call& call) {
  return unary_result(call, call.b.map(Op::leaky_relu, real_input(call), call.real("alpha", 0.01)));
}

Value sigmoid(Call& call) { return unary_result(call, call.b.map(Op::sigmoid, real_input(call))); }

Value softmax(Call& call) {
  Builder& b = call.b;
  const std::size_t axis = call.axis(-1);
  Shape shape = call.shape();
  // Before opset 13, it runs over all the axes from `axis` on.
  if (call.integer("opset") < 13) {
    shape = joined(part(shape, 0, axis), {element_count(part(shape, axis))});
  }
  const Value x = b.reshape(real_input(call), shape);
  const Value y = b.apply(Softmax(static_cast<Index>(axis), false), {x});
  return unary_result(call, b.reshape(y, call.shape()));
}

Value quantized_where(Call& call) {
  const Value chosen = real_input(call, 1);
  const Value y = call.b.map(Op::where, call[0], chosen, real_input(call, 4));
  return quantized_result(call, y, 7, call.dtype(1));
}

Value quantized_concat(Call& call) {
  if (call.inputs() % 3 != 2) fail("each tensor needs a scale and a zero point");
  std::vector<Value> pieces;
  for (std::size_t place = 2; place < call.inputs(); place += 3) {
    pieces.push_back(real_input(call, place));
  }
  const std::size_t axis = resolve_axis(call.integer("axis"), call.shape(2).size());
  return quantized_result(call, call.b.concat(pieces, axis), 0, call.dtype(2));
}

Value reduce_mean(Call& call) {
  const unsigned axes = axis_bits(resolve_axes(call.integers("axes"), call.rank()));
  const Reduce mean(Reduction::mean, axes, call.integer("keepdims", 1) != 0);
  return unary_result(call, call.b.apply(mean, {real_input(call)}));
}

/// It is global unless the node has a window.
Value average_pool(Call& call) {
  constexpr unsigned kSpatialAxes = ~3U;
  Builder& b = call.b;
  const bool is_last = call.integer("channels_last") != 0;
  const Value x = to_channels_first(b, real_input(call), is_last);
  const Value y = call.has("kernel_shape")
                      ? b.apply(pool_of(call, Pooling::Kind::average, x.shape()), {x})
                      : b.reduce(Reduction::mean, x, kSpatialAxes);
  return unary_result(call, from_channels_first(b, y, is_last));
}

Value nhwc_max_pool(Call& call) {
  Builder& b = call.b;
  const Value x = b.cast(to_channels_first(b, call[0], true), holding_float_type(call.dtype()));
  const Value y = b.apply(pool_of(call, Pooling::Kind::max, x.shape()), {x});
  return from_channels_first(b, b.cast(y, call.dtype()), true);
}

constexpr InputRule kIntegers = in::rounded(in::any("x"));
constexpr InputRule kWeight = in::any("weight");
constexpr InputRule kScale = in::scale(in::any("scale"));
constexpr InputRule kZeroPoint = in::optional(in::setting(in::any("zero_point")));
constexpr InputRule kSumBias = in::optional(in::any("bias"));
constexpr AttributeRule kBlockSize = attr::integer("block_size");
constexpr AttributeRule kChannelsLast = attr::flag("channels_last");

constexpr std::initializer_list<InputRule> kOneTensor = {kIntegers, kScale, kZeroPoint};
constexpr std::initializer_list<InputRule> kUnary = {kIntegers, kScale, kZeroPoint, kScale,
                                                     kZeroPoint};
constexpr std::initializer_list<InputRule> kBinary = {
    kIntegers, kScale, kZeroPoint, in::any("b"), kScale, kZeroPoint, kScale, kZeroPoint};
constexpr std::initializer_list<InputRule> kConvInputs = {
    kIntegers, kScale, kZeroPoint, kWeight, kScale, kZeroPoint, kScale, kZeroPoint, kSumBias};
constexpr std::initializer_list<InputRule> kIntegerInputs = {kIntegers, kWeight, kZeroPoint,
                                                             kZeroPoint};
constexpr std::initializer_list<AttributeRule> kConvAttributes = {kStrides, kDilations,   kPads,
                                                                  kAutoPad, kKernelShape, kGroup};

constexpr OperatorDefinition kQuantizedOperators[] = {
    // `saturate` concerns the 8-bit floats, and the division is always in float32.
    {"QuantizeLinear",
     quantize_linear,
     kOneTensor,
     {kAxis, kBlockSize, attr::integer("output_dtype"), attr::flag("saturate"),
      attr::integer("precision")}},
    {"DequantizeLinear",
     dequantize_linear,
     kOneTensor,
     {kAxis, kBlockSize, attr::integer("output_dtype")},
     1,
     Behaviour::ordinary,
     dequantize_weight},
    {"DynamicQuantizeLinear", dynamic_quantize_linear, {in::rounded(in::floating("x"))}, {}, 3},
    {"QLinearConv", qlinear_conv, kConvInputs, kConvAttributes},
    {"QLinearMatMul", qlinear_matmul, kBinary},
    {"ConvInteger", conv_integer, kIntegerInputs, kConvAttributes},
    {"MatMulInteger", matmul_integer, kIntegerInputs},
    {"com.microsoft.QuantizeLinear", quantize_linear, kOneTensor, {kAxis}},
    {"com.microsoft.DequantizeLinear",
     dequantize_linear,
     kOneTensor,
     {kAxis},
     1,
     Behaviour::ordinary,
     dequantize_weight},
    {"com.microsoft.QLinearConv",
     qlinear_conv,
     kConvInputs,
     {kStrides, kDilations, kPads, kAutoPad, kKernelShape, kGroup, kChannelsLast}},
    {"com.microsoft.QGemm",
     qgemm,
     {kIntegers, kScale, kZeroPoint, kWeight, kScale, kZeroPoint, kSumBias, in::optional(kScale),
      kZeroPoint},
     {attr::real("alpha"), attr::flag("transA"), attr::flag("transB")}},
    {"com.microsoft.MatMulIntegerToFloat",
     matmul_integer_to_float,
     {kIntegers, kWeight, kScale, kScale, kZeroPoint, kZeroPoint,
      in::optional(in::floating("bias"))}},
    {"com.microsoft.DynamicQuantizeMatMul",
     dynamic_quantize_matmul,
     {in::rounded(in::floating("x")), kWeight, kScale, kZeroPoint,
      in::optional(in::floating("bias"))}},
    {"com.microsoft.MatMulNBits",
     matmul_n_bits,
     {in::floating("x"), kWeight, in::setting(in::floating("scales")), kZeroPoint,
      in::optional(in::any("g_idx")), in::optional(in::floating("bias"))},
     {attr::required(attr::integer("K")), attr::required(attr::integer("N")), attr::integer("bits"),
      attr::required(kBlockSize), attr::integer("accuracy_level")}},
    {"com.microsoft.GatherBlockQuantized",
     gather_block_quantized,
     {kWeight, in::any("indices"), in::scale(in::floating("scales")), kZeroPoint},
     {attr::integer("bits"), kBlockSize, attr::integer("gather_axis"),
      attr::integer("quantize_axis")}},
    {"com.microsoft.QLinearAdd", add, kBinary},
    {"com.microsoft.QLinearMul", mul, kBinary},
    {"com.microsoft.QLinearLeakyRelu", quantized_leaky_relu, kUnary, {attr::real("alpha")}},
    {"com.microsoft.QLinearSigmoid", sigmoid, kUnary},
    {"com.microsoft.QLinearSoftmax",
     softmax,
     kUnary,
     {kAxis, attr::required(attr::integer("opset"))}},
    {"com.microsoft.QLinearWhere",
     quantized_where,
     {in::any("condition"), kIntegers, kScale, kZeroPoint, in::any("y"), kScale, kZeroPoint, kScale,
      kZeroPoint}},
    {"com.microsoft.QLinearConcat",
     quantized_concat,
     {kScale, kZeroPoint, in::repeated(in::setting(in::any("inputs")))},
     {attr::required(kAxis)}},
    {"com.microsoft.QLinearReduceMean",
     reduce_mean,
     kUnary,
     {attr::integers("axes"), attr::flag("keepdims")}},
    {"com.microsoft.QLinearGlobalAveragePool", average_pool, kUnary, {kChannelsLast}},
    {"com.microsoft.QLinearAveragePool",
     average_pool,
     kUnary,
     {kStrides, kDilations, kPads, kAutoPad, attr::required(kKernelShape), kCeilMode,
      attr::flag("count_include_pad"), kChannelsLast}},
    {"com.microsoft.NhwcMaxPool",
     nhwc_max_pool,
     {kIntegers},
     {kStrides, kDilations, kPads, kAutoPad, attr::required(kKernelShape), kCeilMode}},
};

Dims channels_last_order(const Value& x) {
  if (x.shape().size() < 3) fail("input {} is not an image", {x.shape()});
  return channels_last_axes(x.shape().size(), Layout::channels_first);
}

}  // namespace

Quantized operand(Call& call, const Value& x, std::size_t scale, std::size_t zero_point,
                  Index axis) {
  return with_parameters(call, x, x.dtype(), scale, zero_point, axis);
}

Value quantized_result(Call& call, const Value& y, std::size_t place, DType dtype) {
  if (call[place + 1]) dtype = call.dtype(place + 1);
  const Quantized q = with_parameters(call, y, dtype, place, place + 1, -1);
  if (q.scale.size() != 1 || q.zero_point.size() != 1) {
    fail(ErrorCode::unsupported, "the result must have one scale and one zero point");
  }
  return quantize(call.b, q);
}

Quantized quantize_dynamically(Builder& b, const Value& x) {
  const Values results = b.apply_all(QuantizeDynamically(), {b.cast(x, DType::float32)});
  return {results[0], results[1], results[2]};
}

Value to_channels_first(Builder& b, const Value& x, bool is_last) {
  return is_last ? b.permute(x, inverse_axes(channels_last_order(x))) : x;
}

Value from_channels_first(Builder& b, const Value& x, bool is_last) {
  return is_last ? b.permute(x, channels_last_order(x)) : x;
}

OperatorTable quantized_operators() { return kQuantizedOperators; }

}  // namespace convkit::detail::onnx
