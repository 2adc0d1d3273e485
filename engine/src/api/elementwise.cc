#include "convkit/elementwise.h"

#include <algorithm>

#include "api/element_call.h"
#include "convkit/trigonometry.h"
#include "core/tensor_state.h"
#include "primitives/checks.h"
#include "primitives/copy.h"

namespace convkit {

using namespace detail;

namespace {

void check_floats(const Operand& a, const Operand& b, const char* a_name, const char* b_name) {
  if (!a.is_number()) float_view(a.tensor(), a_name);
  if (!b.is_number()) float_view(b.tensor(), b_name);
  check_operands(a, b, a_name, b_name);
}

/// The type in which PyTorch computes with two tensors, of which at most one is a float.
DType promoted(DType a, DType b) {
  if (a == b || is_float(a) || b == DType::boolean) return a;
  if (is_float(b) || a == DType::boolean) return b;
  const Index size = std::max(element_size(a), element_size(b));
  if (size > 2) return size == 8 ? DType::int64 : DType::int32;
  const bool has_uint16 = a == DType::uint16 || b == DType::uint16;
  if (!has_uint16) return DType::int16;
  return a == DType::uint8 || b == DType::uint8 ? DType::uint16 : DType::int32;
}

/// The same for any two operands of `op`, of which one is an integer or bool tensor.
DType promoted(ElementOp op, const Operand& a, const Operand& b) {
  const Operand& other = a.is_number() ? a : b;
  DType dtype = view_of((a.is_number() ? b : a).tensor(), "a").dtype;
  if (!other.is_number()) {
    dtype = promoted(dtype, view_of(other.tensor(), "b").dtype);
  } else if (!is_whole(other.number())) {
    return DType::float32;
  } else if (dtype == DType::boolean) {
    dtype = DType::int64;
  }
  if (is_float(dtype)) return dtype;
  if (op == ElementOp::pow && b.is_number() && b.number() < 0)
    fail("an integer has no negative power; cast it first");
  return op == ElementOp::div ? DType::float32 : dtype;
}

Tensor arithmetic(const char* name, ElementOp op, const Operand& a, const Operand& b,
                  const Tensor& out, const Context& context) {
  return eager(name, context, [&](Eager& builder) {
    const auto is_integers = [](const Operand& x) {
      return x.tensor() && !is_float(x.tensor().dtype());
    };
    if (!is_integers(a) && !is_integers(b)) {
      check_operands(a, b, "a", "b");
      return map_into(builder, out, op, a, b);
    }
    const DType dtype = promoted(op, a, b);
    const auto cast = [&](const Operand& x) {
      return x.is_number() ? x : Operand(builder.cast(x.tensor(), dtype));
    };
    const ElementOp of_bools =
        op == ElementOp::add || op == ElementOp::max ? ElementOp::bit_or : ElementOp::bit_and;
    const bool is_logic = dtype == DType::boolean;
    if (is_logic && op != ElementOp::add && op != ElementOp::mul && op != ElementOp::min &&
        op != ElementOp::max) {
      fail("two bools can only be added, multiplied and compared; cast one of them");
    }
    return map_into(builder, out, is_logic ? of_bools : op, cast(a), cast(b));
  });
}

}  // namespace

CONVKIT_BINARY(add, "add", arithmetic, add)
CONVKIT_BINARY(sub, "sub", arithmetic, sub)
CONVKIT_BINARY(mul, "mul", arithmetic, mul)
CONVKIT_BINARY(div, "div", arithmetic, div)
CONVKIT_BINARY(pow, "pow", arithmetic, pow)
CONVKIT_BINARY(minimum, "minimum", arithmetic, min)
CONVKIT_BINARY(maximum, "maximum", arithmetic, max)
CONVKIT_BINARY(remainder, "remainder", arithmetic, mod)
CONVKIT_BINARY(fmod, "fmod", arithmetic, fmod)

CONVKIT_UNARY(abs, "abs", unary_call, abs)
CONVKIT_UNARY(neg, "neg", unary_call, neg)
CONVKIT_UNARY(sign, "sign", unary_call, sign)
CONVKIT_UNARY(reciprocal, "reciprocal", unary_call, reciprocal)
CONVKIT_UNARY(round, "round", unary_call, round)
CONVKIT_UNARY(floor, "floor", unary_call, floor)
CONVKIT_UNARY(ceil, "ceil", unary_call, ceil)
CONVKIT_UNARY(exp, "exp", unary_call, exp)
CONVKIT_UNARY(log, "log", unary_call, log)
CONVKIT_UNARY(sqrt, "sqrt", unary_call, sqrt)
CONVKIT_UNARY(erf, "erf", unary_call, erf)
CONVKIT_UNARY(relu, "relu", unary_call, relu)
CONVKIT_UNARY(silu, "silu", unary_call, silu)
CONVKIT_UNARY(sigmoid, "sigmoid", unary_call, sigmoid)
CONVKIT_UNARY(hard_swish, "hardSwish", unary_call, hard_swish)
CONVKIT_UNARY(softplus, "softplus", unary_call, softplus)
CONVKIT_UNARY(softsign, "softsign", unary_call, softsign)
CONVKIT_UNARY(mish, "mish", unary_call, mish)
CONVKIT_UNARY(sin, "sin", unary_call, sin)
CONVKIT_UNARY(cos, "cos", unary_call, cos)
CONVKIT_UNARY(tan, "tan", unary_call, tan)
CONVKIT_UNARY(asin, "asin", unary_call, asin)
CONVKIT_UNARY(acos, "acos", unary_call, acos)
CONVKIT_UNARY(atan, "atan", unary_call, atan)
CONVKIT_UNARY(sinh, "sinh", unary_call, sinh)
CONVKIT_UNARY(cosh, "cosh", unary_call, cosh)
CONVKIT_UNARY(tanh, "tanh", unary_call, tanh)
CONVKIT_UNARY(asinh, "asinh", unary_call, asinh)
CONVKIT_UNARY(acosh, "acosh", unary_call, acosh)
CONVKIT_UNARY(atanh, "atanh", unary_call, atanh)

Tensor matmul(const Tensor& a, const Tensor& b, Context& context) {
  return eager("matmul", context, [&](Eager& builder) {
    matching_view(b, "b", view_of(a, "a"), "a");
    if (a.dtype() == DType::boolean) fail("bools have no product; cast them first");
    return builder.matmul(a, b);
  });
}

Tensor lerp(const Operand& start, const Operand& end, const Operand& weight,
            const ElementwiseOptions& options, Context& context) {
  return eager("lerp", context, [&](Eager& builder) {
    check_floats(start, end, "start", "end");
    check_floats(start, weight, "start", "weight");
    check_floats(end, weight, "end", "weight");
    return map_into(builder, options.out, ElementOp::lerp, start, end, weight);
  });
}

Tensor prelu(const Tensor& x, const Tensor& weight, const ElementwiseOptions& options,
             Context& context) {
  return eager("prelu", context, [&](Eager& builder) {
    check_floats(x, weight, "input", "weight");
    return map_into(builder, options.out, ElementOp::leaky_relu, x, weight);
  });
}

Tensor clamp(const Tensor& x, const ClampOptions& options, Context& context) {
  return unary_call("clamp", ElementOp::clamp, x, options.out, context, options.min, options.max);
}

Tensor leaky_relu(const Tensor& x, const LeakyReluOptions& options, Context& context) {
  return unary_call("leakyRelu", ElementOp::leaky_relu, x, options.out, context,
                    options.negative_slope);
}

Tensor elu(const Tensor& x, const EluOptions& options, Context& context) {
  return unary_call("elu", ElementOp::elu, x, options.out, context, options.alpha, 1);
}

Tensor selu(const Tensor& x, const ElementwiseOptions& options, Context& context) {
  return unary_call("selu", ElementOp::elu, x, options.out, context, 1.6732632423543772,
                    1.0507009873554805);
}

Tensor gelu(const Tensor& x, const GeluOptions& options, Context& context) {
  const bool exact = options.approximate != GeluApproximation::tanh;
  return unary_call("gelu", exact ? ElementOp::gelu : ElementOp::gelu_tanh, x, options.out,
                    context);
}

Tensor hard_sigmoid(const Tensor& x, const ElementwiseOptions& options, Context& context) {
  return unary_call("hardSigmoid", ElementOp::hard_sigmoid, x, options.out, context, 1.0 / 6, 0.5);
}

Tensor cast(const Tensor& x, DType dtype, const ElementwiseOptions& options, Context& context) {
  return eager("cast", context, [&](Eager& builder) {
    return builder.apply_into(Cast(dtype), {x}, options.out, Eager::Overlap::allowed);
  });
}

}  // namespace convkit
