// ONNX's element-wise operators and products of matrices.
#include <cmath>

#include "core/fail.h"
#include "graph/operators/definition.h"
#include "math/map.h"

namespace convkit::detail::graph {
namespace {

using Op = ElementOp;

Id unary(Call& call) { return call.b.map(call.variant<Op>(), call[0]); }

/// Also for any number of inputs.
Id binary(Call& call) {
  Id y = call[0];
  for (std::size_t i = 1; i < call.inputs() && call[i] != kNone; ++i) {
    y = call.b.map(call.variant<Op>(), y, call[i]);
  }
  return y;
}

Id mod(Call& call) {
  return call.b.map(call.integer("fmod") != 0 ? Op::fmod : Op::mod, call[0], call[1]);
}

Id logical_not(Call& call) { return call.b.map(Op::equal, call[0], 0.0); }

Id where(Call& call) {
  if (call.dtype() != DType::boolean) fail("the condition is {}, not bool", {call.dtype()});
  return call.b.map(Op::where, call[0], call[1], call[2]);
}

Id leaky_relu(Call& call) { return call.b.map(Op::leaky_relu, call[0], call.real("alpha", 0.01)); }

Id elu(Call& call) { return call.b.map(Op::elu, call[0], call.real("alpha", 1), 1.0); }

Id selu(Call& call) {
  return call.b.map(Op::elu, call[0], call.real("alpha", 1.6732632423543772),
                    call.real("gamma", 1.0507009873554805));
}

Id gelu(Call& call) {
  return call.b.map(call.integer("approximate") == 0 ? Op::gelu : Op::gelu_tanh, call[0]);
}

Id hard_sigmoid(Call& call) {
  return call.b.map(Op::hard_sigmoid, call[0], call.real("alpha", 0.2), call.real("beta", 0.5));
}

Id clip(Call& call) {
  const auto bound = [&](const char* name, std::size_t place) -> std::optional<Argument> {
    if (call.node.attribute(name) != nullptr) return call.reals(name, place)[0];
    if (call[place] != kNone) return call.b.reshape(call[place], {});
    return std::nullopt;
  };
  const std::optional<Argument> low = bound("min", 1);
  const std::optional<Argument> high = bound("max", 2);
  if (low && high) return call.b.map(Op::clamp, call[0], *low, *high);
  if (low) return call.b.map(Op::max, call[0], *low);
  return high ? call.b.map(Op::min, call[0], *high) : call[0];
}

Id cast(Call& call) {
  const DType dtype = call.inputs() > 1 ? call.dtype(1) : static_cast<DType>(call.integer("to"));
  return call.b.cast(call.b.cast(call[0], dtype), held_type(dtype));
}

Id dropout(Call& call) {
  for (const Index training : call.integers("training_mode", 2)) {
    if (training != 0) fail(ErrorCode::unsupported, "training_mode is set; export for inference");
  }
  Builder& b = call.b;
  const DType mask = call.file.opset < 10 ? call.dtype() : DType::boolean;
  if (!b.trainable || b.is_constant(call[0])) {
    if (call.wants(1)) call.give(1, b.filled(1, mask, call.shape()));
    return call[0];
  }
  Value value = b.from(Kind::dropout, call[0]);
  value.numbers[0] = 0.5;
  for (const double ratio : call.reals("ratio", 1)) value.numbers[0] = ratio;
  const Id y = b.add(value);
  value.mode = 1;
  if (call.wants(1)) call.give(1, b.cast(b.cast(b.add(std::move(value)), DType::boolean), mask));
  return y;
}

/// Of two values with at least two axes.
Id product(Builder& b, Id left, Id right) {
  const Shape& first = b.shape(left);
  const Shape& second = b.shape(right);
  if (first.back() != second[second.size() - 2]) fail("cannot multiply {} by {}", {first, second});
  Value value = b.from(Kind::matmul, left);
  value.inputs.push_back(right);
  value.shape =
      joined(broadcast_shapes(part(first, 0, first.size() - 2), part(second, 0, second.size() - 2)),
             {first[first.size() - 2], second.back()});
  return b.add(std::move(value));
}

Id matmul(Call& call) {
  Builder& b = call.b;
  if (call.shape(0).empty() || call.shape(1).empty()) fail("an input is a scalar");
  const bool row = call.shape(0).size() == 1;
  const bool column = call.shape(1).size() == 1;
  const Id y = product(b, row ? b.reshape(call[0], {1, call.shape(0)[0]}) : call[0],
                       column ? b.reshape(call[1], {call.shape(1)[0], 1}) : call[1]);
  const unsigned added = (row ? 1U : 0U) | (column ? 2U : 0U);
  return b.reshape(y, without_axes(b.shape(y), added << (b.shape(y).size() - 2)));
}

Id gemm(Call& call) {
  Builder& b = call.b;
  const auto matrix = [&](std::size_t place, const char* transposed) {
    if (call.shape(place).size() != 2) fail("input {} is not a matrix", {call.shape(place)});
    return call.integer(transposed) != 0 ? b.permute(call[place], {1, 0}) : call[place];
  };
  const auto scaled = [&](Id x, const char* name) {
    const double factor = call.real(name, 1);
    if (factor == 1) return x;
    return b.cast(
        b.map(Op::mul, b.cast(x, is_float(b[x].dtype) ? b[x].dtype : DType::float64), factor),
        b[x].dtype);
  };
  const Id left = matrix(0, "transA");
  const Id y = scaled(product(b, left, matrix(1, "transB")), "alpha");
  if (call[2] == kNone || call.real("beta", 1) == 0) return y;
  const Id sum = b.map(Op::add, y, scaled(call[2], "beta"));
  if (b.shape(sum) != b.shape(y)) fail("cannot add {} to {}", {call.shape(2), b.shape(y)});
  return sum;
}

constexpr auto kOperators = std::to_array<OperatorDefinition>({
    {"Abs", "t", "", unary, variant(Op::abs)},
    {"Ceil", "f", "", unary, variant(Op::ceil)},
    {"Erf", "f", "", unary, variant(Op::erf)},
    {"Exp", "f", "", unary, variant(Op::exp)},
    {"Floor", "f", "", unary, variant(Op::floor)},
    {"HardSwish", "f", "", unary, variant(Op::hard_swish)},
    {"Log", "f", "", unary, variant(Op::log)},
    {"Mish", "f", "", unary, variant(Op::mish)},
    {"Neg", "t", "", unary, variant(Op::neg)},
    {"Reciprocal", "f", "", unary, variant(Op::reciprocal)},
    {"Relu", "t", "", unary, variant(Op::relu)},
    {"Sigmoid", "f", "", unary, variant(Op::sigmoid)},
    {"Softplus", "f", "", unary, variant(Op::softplus)},
    {"Sqrt", "f", "", unary, variant(Op::sqrt)},
    {"Tanh", "f", "", unary, variant(Op::tanh)},
    {"Add", "tt", "", binary, variant(Op::add)},
    {"Div", "tt", "", binary, variant(Op::div)},
    {"Equal", "tt", "", binary, variant(Op::equal)},
    {"Greater", "tt", "", binary, variant(Op::greater)},
    {"Less", "tt", "", binary, variant(Op::less)},
    {"Max", "t*", "", binary, variant(Op::max)},
    {"Min", "t*", "", binary, variant(Op::min)},
    {"Mul", "tt", "", binary, variant(Op::mul)},
    {"Pow", "tx", "", binary, variant(Op::pow)},
    {"PRelu", "tt", "", binary, variant(Op::leaky_relu)},
    {"Sub", "tt", "", binary, variant(Op::sub)},
    {"Sum", "t*", "", binary, variant(Op::add)},
    {"Identity", "t", "", binary},
    {"Mod", "tt", "fmod:b", mod},
    {"Not", "x", "", logical_not},
    {"Where", "xtt", "", where},
    {"LeakyRelu", "f", "alpha:f", leaky_relu},
    {"Elu", "f", "alpha:f", elu},
    {"Selu", "f", "alpha:f gamma:f", selu},
    {"Gelu", "f", "approximate:none|tanh", gelu},
    {"HardSigmoid", "f", "alpha:f beta:f", hard_sigmoid},
    {"Clip", "tTT", "min:f max:f", clip},
    // `saturate` and `round_mode` concern only the 8-bit floats, which are refused.
    {"Cast", "x", "to:T! saturate:b round_mode:up|down|nearest", cast},
    {"CastLike", "xm", "saturate:b round_mode:up|down|nearest", cast},
    // `ratio` and `seed` concern only training.
    {"Dropout", "fKK", "ratio:f seed:i", dropout, 0, 2},
    {"MatMul", "tt", "", matmul},
    {"Gemm", "ttT", "alpha:f beta:f transA:b transB:b", gemm},
});

}  // namespace

std::span<const OperatorDefinition> arithmetic_operators() { return kOperators; }

}  // namespace convkit::detail::graph
