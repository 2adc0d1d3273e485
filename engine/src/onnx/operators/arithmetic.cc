// ONNX's element-wise operators.
#include "onnx/operators/call.h"

namespace convkit::detail::onnx {
namespace {

using Op = ElementOp;

template <Op kOp>
Value unary(Call& call) {
  return call.b.map(kOp, call[0]);
}

Value fold_inputs(Call& call, Op op) {
  Value y = call[0];
  for (std::size_t i = 1; i < call.inputs() && call[i]; ++i) y = call.b.map(op, y, call[i]);
  return y;
}

/// Also for any number of inputs.
template <Op kOp>
Value binary(Call& call) {
  return fold_inputs(call, kOp);
}

/// Also for a sequence.
Value identity(Call& call) {
  call.give(0, call.item(0));
  return {};
}

Value mod(Call& call) {
  return call.b.map(call.integer("fmod") != 0 ? Op::fmod : Op::mod, call[0], call[1]);
}

Value logical_not(Call& call) { return call.b.map(Op::equal, call[0], 0.0); }

Value where(Call& call) {
  if (call.dtype() != DType::boolean) fail("the condition is {}, not bool", {call.dtype()});
  return call.b.map(Op::where, call[0], call[1], call[2]);
}

Value leaky_relu(Call& call) {
  return call.b.map(Op::leaky_relu, call[0], call.real("alpha", 0.01));
}

Value elu(Call& call) { return call.b.map(Op::elu, call[0], call.real("alpha", 1), 1.0); }

Value selu(Call& call) {
  return call.b.map(Op::elu, call[0], call.real("alpha", 1.6732632423543772),
                    call.real("gamma", 1.0507009873554805));
}

Value gelu(Call& call) {
  return call.b.map(call.integer("approximate") == 0 ? Op::gelu : Op::gelu_tanh, call[0]);
}

Value hard_sigmoid(Call& call) {
  return call.b.map(Op::hard_sigmoid, call[0], call.real("alpha", 0.2), call.real("beta", 0.5));
}

Value clip(Call& call) {
  const auto bound = [&](const char* name, std::size_t place) -> std::optional<Operand> {
    if (call.has(name)) return call.reals(name, place)[0];
    if (call[place]) return call.b.reshape(call[place], {});
    return std::nullopt;
  };
  const std::optional<Operand> low = bound("min", 1);
  const std::optional<Operand> high = bound("max", 2);
  if (low && high) return call.b.map(Op::clamp, call[0], *low, *high);
  if (low) return call.b.map(Op::max, call[0], *low);
  return high ? call.b.map(Op::min, call[0], *high) : call[0];
}

Value cast(Call& call) {
  const DType dtype = call.inputs() > 1 ? call.dtype(1) : static_cast<DType>(call.integer("to"));
  return call.b.cast(call.b.cast(call[0], dtype), held_type(dtype));
}

// These concern only the 8-bit floats, which are refused.
constexpr AttributeRule kSaturate = attr::flag("saturate");
constexpr AttributeRule kRoundMode = attr::choice("round_mode", "up|down|nearest");

constexpr OperatorDefinition kOperators[] = {
    {"Abs", unary<Op::abs>, {in::typed("X")}},
    {"Ceil", unary<Op::ceil>, {in::floating("X")}},
    {"Erf", unary<Op::erf>, {in::floating("X")}},
    {"Exp", unary<Op::exp>, {in::floating("X")}},
    {"Floor", unary<Op::floor>, {in::floating("X")}},
    {"HardSwish", unary<Op::hard_swish>, {in::floating("X")}},
    {"Log", unary<Op::log>, {in::floating("X")}},
    {"Mish", unary<Op::mish>, {in::floating("X")}},
    {"Neg", unary<Op::neg>, {in::typed("X")}},
    {"Reciprocal", unary<Op::reciprocal>, {in::floating("X")}},
    {"Relu", unary<Op::relu>, {in::typed("X")}},
    {"Sigmoid", unary<Op::sigmoid>, {in::floating("X")}},
    {"Softplus", unary<Op::softplus>, {in::floating("X")}},
    {"Sqrt", unary<Op::sqrt>, {in::floating("X")}},
    {"Tanh", unary<Op::tanh>, {in::floating("X")}},
    {"Add", binary<Op::add>, {in::typed("A"), in::typed("B")}},
    {"Sub", binary<Op::sub>, {in::typed("A"), in::typed("B")}},
    {"Mul", binary<Op::mul>, {in::typed("A"), in::typed("B")}},
    {"Div", binary<Op::div>, {in::typed("A"), in::typed("B")}},
    {"Equal", binary<Op::equal>, {in::typed("A"), in::typed("B")}},
    {"Greater", binary<Op::greater>, {in::typed("A"), in::typed("B")}},
    {"Less", binary<Op::less>, {in::typed("A"), in::typed("B")}},
    {"Max", binary<Op::max>, {in::repeated(in::typed("data"))}},
    {"Min", binary<Op::min>, {in::repeated(in::typed("data"))}},
    {"Sum", binary<Op::add>, {in::repeated(in::typed("data"))}},
    {"Pow", binary<Op::pow>, {in::typed("X"), in::any("Y")}},
    {"PRelu", binary<Op::leaky_relu>, {in::typed("X"), in::typed("slope")}},
    {"Identity", identity, {in::any("input")}},
    {"Mod", mod, {in::typed("A"), in::typed("B")}, {attr::flag("fmod")}},
    {"Not", logical_not, {in::any("X")}},
    {"Where", where, {in::any("condition"), in::typed("X"), in::typed("Y")}},
    {"LeakyRelu", leaky_relu, {in::floating("X")}, {attr::real("alpha")}},
    {"Elu", elu, {in::floating("X")}, {attr::real("alpha")}},
    {"Selu", selu, {in::floating("X")}, {attr::real("alpha"), attr::real("gamma")}},
    {"Gelu", gelu, {in::floating("X")}, {attr::choice("approximate", "none|tanh")}},
    {"HardSigmoid", hard_sigmoid, {in::floating("X")}, {attr::real("alpha"), attr::real("beta")}},
    {"Clip",
     clip,
     {in::typed("input"), in::optional(in::typed("min")), in::optional(in::typed("max"))},
     {attr::real("min"), attr::real("max")}},
    {"Cast",
     cast,
     {in::any("input")},
     {attr::required(attr::element_type("to")), kSaturate, kRoundMode}},
    {"CastLike", cast, {in::any("input"), in::measured("target_type")}, {kSaturate, kRoundMode}},
};

}  // namespace

OperatorTable arithmetic_operators() { return kOperators; }

}  // namespace convkit::detail::onnx
