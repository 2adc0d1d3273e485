// Export rules for element-wise functions and casts.
#include <cmath>

#include "core/dtype.h"
#include "onnx/export/writer.h"
#include "primitives/copy.h"
#include "primitives/elementwise.h"
#include "primitives/views.h"

namespace convkit::detail::onnx {
namespace {

using Op = ElementOp;

struct Spelling {
  Op op;
  const char* name;
  /// The operator for bools, where that is another.
  const char* logical = nullptr;
};

/// The functions that are one operator without attributes.
constexpr Spelling kUnary[] = {
    {Op::neg, "Neg"},
    {Op::abs, "Abs"},
    {Op::sign, "Sign"},
    {Op::relu, "Relu"},
    {Op::floor, "Floor"},
    {Op::ceil, "Ceil"},
    {Op::round, "Round"},
    {Op::is_nan, "IsNaN"},
    {Op::is_inf, "IsInf"},
    {Op::reciprocal, "Reciprocal"},
    {Op::sqrt, "Sqrt"},
    {Op::exp, "Exp"},
    {Op::log, "Log"},
    {Op::erf, "Erf"},
    {Op::sin, "Sin"},
    {Op::cos, "Cos"},
    {Op::tan, "Tan"},
    {Op::asin, "Asin"},
    {Op::acos, "Acos"},
    {Op::atan, "Atan"},
    {Op::sinh, "Sinh"},
    {Op::cosh, "Cosh"},
    {Op::tanh, "Tanh"},
    {Op::asinh, "Asinh"},
    {Op::acosh, "Acosh"},
    {Op::atanh, "Atanh"},
    {Op::sigmoid, "Sigmoid"},
    {Op::gelu, "Gelu"},
    {Op::softplus, "Softplus"},
    {Op::hard_swish, "HardSwish"},
    {Op::softsign, "Softsign"},
    {Op::mish, "Mish"},
    {Op::bit_not, "BitwiseNot", "Not"},
};
constexpr Spelling kBinary[] = {
    {Op::add, "Add"},
    {Op::sub, "Sub"},
    {Op::mul, "Mul"},
    {Op::div, "Div"},
    {Op::pow, "Pow"},
    {Op::min, "Min", "And"},
    {Op::max, "Max", "Or"},
    {Op::equal, "Equal"},
    {Op::greater, "Greater"},
    {Op::greater_equal, "GreaterOrEqual"},
    {Op::less, "Less"},
    {Op::less_equal, "LessOrEqual"},
    {Op::bit_and, "BitwiseAnd", "And"},
    {Op::bit_or, "BitwiseOr", "Or"},
    {Op::bit_xor, "BitwiseXor", "Xor"},
};

const char* spelling(std::span<const Spelling> table, Op op, DType dtype) {
  for (const Spelling& entry : table) {
    if (entry.op != op) continue;
    return dtype == DType::boolean && entry.logical != nullptr ? entry.logical : entry.name;
  }
  return nullptr;
}

/// The type in which a function is applied: one that holds its numbers, and that ONNX orders.
DType working_type(Op op, std::span<const Operand, 3> operands, DType result) {
  if (op == Op::where || (is_float(result) && !traits_of(op).gives_bool)) return result;
  DType dtype = result_type(Op::add, operands[0], operands[1], operands[2]);
  const bool orders =
      op == Op::greater || op == Op::greater_equal || op == Op::less || op == Op::less_equal;
  if (dtype == DType::boolean && orders) dtype = DType::int32;
  for (const Operand& operand : operands) {
    if (is_float(dtype) || !operand.is_number()) continue;
    const auto [low, high] = integer_range(dtype);
    const double number = operand.number();
    if (number != std::floor(number) || number < static_cast<double>(low) ||
        number > static_cast<double>(high)) {
      dtype = DType::float64;
    }
  }
  return dtype;
}

/// `op(a, b, c)` where its operands are in the order of their wires, or would gain nothing by it.
Value write_function(Writer& w, Op op, std::span<const Operand, 3> operands, const Type& result) {
  const auto& [a, b, c] = std::tie(operands[0], operands[1], operands[2]);
  const DType dtype = working_type(op, operands, result.dtype);
  const Type type = {traits_of(op).gives_bool ? DType::boolean : dtype, result.shape};
  const auto value = [&](const Operand& operand, DType wanted) {
    return operand.tensor() ? w.cast(operand.tensor(), wanted)
                            : w.filled(operand.number(), wanted, {});
  };
  Value x = value(a, op == Op::where ? DType::boolean : dtype);
  const auto unary = [&](const char* name, const Attributes& attributes) {
    return w.node(name, {x}, type, attributes);
  };
  const auto binary = [&](const char* name, const Attributes& attributes = {}) {
    return w.node(name, {x, value(b, dtype)}, type, attributes);
  };
  if (const char* name = spelling(kUnary, op, dtype)) return unary(name, {});
  if (const char* name = spelling(kBinary, op, dtype)) return binary(name);

  const bool has_numbers = !b.tensor() && !c.tensor();
  switch (op) {
    case Op::identity:
      return x;
    case Op::silu:
      return w.map(Op::mul, x, unary("Sigmoid", {}));
    case Op::gelu_tanh:
      return unary("Gelu", Attributes().text("approximate", "tanh"));
    case Op::not_equal:
      return w.node("Not", {binary("Equal")}, type);
    case Op::fmod:
      return binary("Mod", Attributes().integer("fmod", 1));
    case Op::mod:
      if (!is_float(dtype)) return binary("Mod");
      return w.map(Op::sub, x, w.map(Op::mul, w.map(Op::floor, binary("Div")), b));
    case Op::leaky_relu:
      if (b.tensor()) return binary("PRelu");
      return unary("LeakyRelu", Attributes().real("alpha", b.number()));
    case Op::mul_add:
      return w.map(Op::add, w.map(Op::mul, x, b), c);
    case Op::clamp:
      if (!has_numbers) return w.map(Op::min, w.map(Op::max, x, b), c);
      return w.node("Clip",
                    {x, std::isinf(b.number()) ? Value() : value(b, dtype),
                     std::isinf(c.number()) ? Value() : value(c, dtype)},
                    type);
    case Op::where:
      return w.node("Where", {x, value(b, dtype), value(c, dtype)}, type);
    case Op::lerp:
      return w.map(Op::add, x, w.map(Op::mul, w.map(Op::sub, b, x), c));
    case Op::hard_sigmoid:
      return unary("HardSigmoid", Attributes().real("alpha", b.number()).real("beta", c.number()));
    case Op::elu:
      if (c.number() == 1) return unary("Elu", Attributes().real("alpha", b.number()));
      return unary("Selu", Attributes().real("alpha", b.number()).real("gamma", c.number()));
    case Op::shrink:
      return unary("Shrink", Attributes().real("lambd", b.number()).real("bias", c.number()));
    case Op::quantize:
      return w.map(Op::add, w.map(Op::round, w.map(Op::div, x, b)), c);
    case Op::fake_quantize: {
      const Value steps = w.map(Op::round, w.map(Op::div, x, b));
      return w.map(Op::mul, w.map(Op::clamp, steps, c, w.map(Op::add, value(c, dtype), 255.0)), b);
    }
    default:
      refuse_export("a shift or a derivative");
  }
}

/// The same in the order of the first operand that has all the axes and is permuted.
Value write_step(Writer& w, const Operand& first, const MapStep& step, DType dtype) {
  std::array<Operand, 3> operands = {first, step.b, step.c};
  if (step.swapped) std::swap(operands[0], operands[1]);
  Shape shape;
  for (const Operand& operand : operands) {
    if (operand.tensor()) shape = broadcast_shapes(shape, operand.tensor().shape());
  }
  const Dims plain = identity_axes(shape.size());
  Dims order = plain;
  for (const Operand& operand : operands) {
    const Value& x = operand.tensor();
    if (order == plain && x && x.shape().size() == shape.size()) order = w.order_of(x);
  }
  const Dims axes = inverse_axes(order);
  for (Operand& operand : operands) {
    const Value x = operand.tensor();
    if (order == plain || !x || x.shape().empty()) continue;
    const Shape raised = joined(repeated(shape.size() - x.shape().size(), 1), x.shape());
    operand = w.permute(raised.size() == x.shape().size() ? x : w.reshape(x, raised), axes);
  }
  return w.permute(write_function(w, step.op, operands, {dtype, permuted(shape, axes)}), order);
}

Value elementwise(const Elementwise& chain, Export& e) {
  Operand value = e[0] ? Operand(e[0]) : Operand(chain.first);
  for (std::size_t i = 0; i < chain.steps.size(); ++i) {
    value = write_step(e.w, value, chain.steps.step(i, e.inputs.subspan(1)), chain.dtype);
  }
  return e.w.cast(value.tensor(), chain.dtype);
}

Value cast(const Cast& primitive, Export& e) {
  Writer& w = e.w;
  Value x = e[0];
  const DType dtype = primitive.dtype;
  if (x.dtype() == dtype) return x;
  // ONNX's Cast does not saturate.
  if (!primitive.wraps && is_integer(dtype) && element_size(dtype) < 4 &&
      x.dtype() != DType::boolean) {
    const auto [low, high] = integer_range(dtype);
    if (!is_float(x.dtype())) x = w.cast(x, DType::float32);
    x = w.map(Op::clamp, x, static_cast<double>(low), static_cast<double>(high));
  }
  const Stored stored(w, x);
  return stored.node("Cast", {stored.x}, e.type(), Attributes().integer("to", type_code(dtype)));
}

Value detach(const Detach& /*primitive*/, Export& e) { return e[0]; }

constexpr ExportRule kElementwiseRules[] = {
    export_rule<Elementwise, elementwise>(),
    export_rule<Cast, cast>(),
    export_rule<Detach, detach>(),
};

}  // namespace

std::span<const ExportRule> elementwise_rules() { return kElementwiseRules; }

}  // namespace convkit::detail::onnx
