// ONNX's element-wise operators.
#include <limits>

#include "onnx/operators/definition.h"
#include "primitives/copy.h"
#include "primitives/elementwise.h"

namespace convkit::detail::onnx {
namespace {

using Op = ElementOp;

template <Op kOp>
Value unary(Call& call) {
  return call.b.map(kOp, call[0]);
}

/// Training fails at a rounding in a file, since zeros would silently freeze all the layers before.
template <Op kOp>
Value rounding(Call& call) {
  Values inputs;
  const MapStep step = {kOp};
  Elementwise rounded(call[0], {&step, 1}, call.dtype(), inputs);
  rounded.has_gradient = false;
  return call.b.apply(rounded, inputs);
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

Value mean(Call& call) {
  return call.b.map(Op::div, fold_inputs(call, Op::add), static_cast<double>(call.inputs()));
}

Value on_bits(Call& call, Op op) {
  if (is_float(call.dtype())) fail("the input is {}, not an integer or bool", {call.dtype()});
  if (op != Op::bit_not) return fold_inputs(call, op);
  return call.b.map(call.dtype() == DType::boolean ? Op::equal : op, call[0]);
}

template <Op kOp>
Value bitwise(Call& call) {
  return on_bits(call, kOp);
}

Value bit_shift(Call& call) {
  return on_bits(call, call.integer("direction") == 0 ? Op::shift_left : Op::shift_right);
}

Value is_inf(Call& call) {
  const bool positive = call.integer("detect_positive", 1) != 0;
  const bool negative = call.integer("detect_negative", 1) != 0;
  if (positive == negative) {
    return positive ? call.b.map(Op::is_inf, call[0])
                    : call.b.filled(0, DType::boolean, call.shape());
  }
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return call.b.map(Op::equal, call[0], positive ? kInfinity : -kInfinity);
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

Value celu(Call& call) {
  Builder& b = call.b;
  const double alpha = call.real("alpha", 1);
  if (alpha == 0) fail("alpha must not be 0");
  if (alpha > 0) return b.map(Op::elu, b.map(Op::div, call[0], alpha), 1.0, alpha);
  const Value curve = b.map(Op::exp, b.map(Op::div, b.map(Op::min, call[0], 0.0), alpha));
  return b.map(Op::add, b.map(Op::mul_add, curve, alpha, -alpha), b.map(Op::relu, call[0]));
}

Value swish(Call& call) {
  Builder& b = call.b;
  const double alpha = call.real("alpha", 1);
  if (alpha == 1) return b.map(Op::silu, call[0]);
  return b.map(Op::mul, b.map(Op::sigmoid, b.map(Op::mul, call[0], alpha)), call[0]);
}

Value shrink(Call& call) {
  return call.b.map(Op::shrink, call[0], call.real("lambd", 0.5), call.real("bias", 0));
}

Value thresholded_relu(Call& call) {
  return call.b.map(Op::gate_above, call[0], call[0], call.real("alpha", 1));
}

Value gelu(Call& call) {
  return call.b.map(call.integer("approximate") == 0 ? Op::gelu : Op::gelu_tanh, call[0]);
}

Value hard_sigmoid(Call& call) {
  return call.b.map(Op::hard_sigmoid, call[0], call.real("alpha", 0.2), call.real("beta", 0.5));
}

/// A bound that is left out is the largest finite number, so even then an infinity is clipped.
Value clip(Call& call) {
  double largest = std::numeric_limits<double>::max();
  if (call.dtype() == DType::float32 || call.version() < 11)
    largest = std::numeric_limits<float>::max();
  const auto bound = [&](const char* name, std::size_t place, double otherwise) -> Operand {
    if (call.has(name)) return call.reals(name, place)[0];
    if (call[place]) return call.b.reshape(call[place], {});
    return otherwise;
  };
  const Operand low = bound("min", 1, -largest);
  return call.b.map(Op::clamp, call[0], low, bound("max", 2, largest));
}

Value cast(Call& call) {
  // The linker gives CastLike a `to` where it has followed a 16-bit float to the target.
  const bool as_held = call.inputs() > 1 && (!call.has("to") || call.dtype(1) != DType::float32);
  const DType dtype = as_held ? call.dtype(1) : static_cast<DType>(call.integer("to"));
  if (dtype == call.dtype()) return call[0];
  return call.b.cast(call.b.apply(Cast(dtype, true), {call[0]}), held_type(dtype));
}

// These concern only the 8-bit floats, which are refused.
constexpr AttributeRule kSaturate = attr::flag("saturate");
constexpr AttributeRule kRoundMode = attr::choice("round_mode", "up|down|nearest");

constexpr OperatorDefinition kArithmeticOperators[] = {
    {"Abs", unary<Op::abs>, {in::typed("X")}},
    {"Ceil", rounding<Op::ceil>, {in::setting(in::floating("X"))}},
    {"Erf", unary<Op::erf>, {in::floating("X")}},
    {"Exp", unary<Op::exp>, {in::floating("X")}},
    {"Floor", rounding<Op::floor>, {in::setting(in::floating("X"))}},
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
    {"Sin", unary<Op::sin>, {in::floating("X")}},
    {"Cos", unary<Op::cos>, {in::floating("X")}},
    {"Tan", unary<Op::tan>, {in::floating("X")}},
    {"Asin", unary<Op::asin>, {in::floating("X")}},
    {"Acos", unary<Op::acos>, {in::floating("X")}},
    {"Atan", unary<Op::atan>, {in::floating("X")}},
    {"Sinh", unary<Op::sinh>, {in::floating("X")}},
    {"Cosh", unary<Op::cosh>, {in::floating("X")}},
    {"Asinh", unary<Op::asinh>, {in::floating("X")}},
    {"Acosh", unary<Op::acosh>, {in::floating("X")}},
    {"Atanh", unary<Op::atanh>, {in::floating("X")}},
    {"Softsign", unary<Op::softsign>, {in::floating("X")}},
    {"Sign", unary<Op::sign>, {in::typed("X")}},
    {"IsNaN", unary<Op::is_nan>, {in::floating("X")}},
    {"Round", rounding<Op::round>, {in::floating("X")}},
    {"Add", binary<Op::add>, {in::typed("A"), in::typed("B")}},
    {"Sub", binary<Op::sub>, {in::typed("A"), in::typed("B")}},
    {"Mul", binary<Op::mul>, {in::typed("A"), in::typed("B")}},
    {"Div", binary<Op::div>, {in::typed("A"), in::typed("B")}},
    {"Equal", binary<Op::equal>, {in::setting(in::typed("A")), in::setting(in::typed("B"))}},
    {"Greater", binary<Op::greater>, {in::setting(in::typed("A")), in::setting(in::typed("B"))}},
    {"Less", binary<Op::less>, {in::setting(in::typed("A")), in::setting(in::typed("B"))}},
    {"GreaterOrEqual", binary<Op::greater_equal>, {in::typed("A"), in::typed("B")}},
    {"LessOrEqual", binary<Op::less_equal>, {in::typed("A"), in::typed("B")}},
    {"And", bitwise<Op::bit_and>, {in::typed("A"), in::typed("B")}},
    {"Or", bitwise<Op::bit_or>, {in::typed("A"), in::typed("B")}},
    {"Xor", bitwise<Op::bit_xor>, {in::typed("A"), in::typed("B")}},
    {"BitwiseAnd", bitwise<Op::bit_and>, {in::typed("A"), in::typed("B")}},
    {"BitwiseOr", bitwise<Op::bit_or>, {in::typed("A"), in::typed("B")}},
    {"BitwiseXor", bitwise<Op::bit_xor>, {in::typed("A"), in::typed("B")}},
    {"BitwiseNot", bitwise<Op::bit_not>, {in::typed("X")}},
    {"BitShift",
     bit_shift,
     {in::typed("X"), in::typed("Y")},
     {attr::required(attr::choice("direction", "LEFT|RIGHT"))}},
    {"IsInf",
     is_inf,
     {in::floating("X")},
     {attr::flag("detect_negative"), attr::flag("detect_positive")}},
    {"Mean", mean, {in::repeated(in::floating("data"))}},
    {"Max", binary<Op::max>, {in::repeated(in::typed("data"))}},
    {"Min", binary<Op::min>, {in::repeated(in::typed("data"))}},
    {"Sum", binary<Op::add>, {in::repeated(in::typed("data"))}},
    {"Pow", binary<Op::pow>, {in::typed("X"), in::setting(in::any("Y"))}},
    {"PRelu", binary<Op::leaky_relu>, {in::typed("X"), in::weight(in::typed("slope"))}},
    {"Identity", identity, {in::passed("input")}},
    {"Mod", mod, {in::setting(in::typed("A")), in::setting(in::typed("B"))}, {attr::flag("fmod")}},
    {"Not", logical_not, {in::any("X")}},
    {"Where", where, {in::any("condition"), in::typed("X"), in::typed("Y")}},
    {"LeakyRelu", leaky_relu, {in::floating("X")}, {attr::real("alpha")}},
    {"Elu", elu, {in::floating("X")}, {attr::real("alpha")}},
    {"Selu", selu, {in::floating("X")}, {attr::real("alpha"), attr::real("gamma")}},
    {"Celu", celu, {in::floating("X")}, {attr::real("alpha")}},
    {"Swish", swish, {in::floating("X")}, {attr::real("alpha")}},
    {"Shrink", shrink, {in::typed("input")}, {attr::real("bias"), attr::real("lambd")}},
    {"ThresholdedRelu", thresholded_relu, {in::floating("X")}, {attr::real("alpha")}},
    {"Gelu", gelu, {in::floating("X")}, {attr::choice("approximate", "none|tanh")}},
    {"HardSigmoid", hard_sigmoid, {in::floating("X")}, {attr::real("alpha"), attr::real("beta")}},
    {"Clip",
     clip,
     {in::typed("input"), in::optional(in::setting(in::typed("min"))),
      in::optional(in::setting(in::typed("max")))},
     {attr::real("min"), attr::real("max")}},
    {"Cast",
     cast,
     {in::any("input")},
     {attr::required(attr::element_type("to")), kSaturate, kRoundMode}},
    {"CastLike", cast, {in::any("input"), in::measured("target_type")}, {kSaturate, kRoundMode}},
};

}  // namespace

OperatorTable arithmetic_operators() { return kArithmeticOperators; }

}  // namespace convkit::detail::onnx
