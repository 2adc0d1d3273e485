// Binds convkit/elementwise.h, logic.h and trigonometry.h.
#include "convkit/elementwise.h"

#include "convkit/logic.h"
#include "convkit/trigonometry.h"
#include "function.h"

namespace convkit::bindings {

template <>
struct Convert<Operand> {
  static void read(Value value, Name name, Operand& into) {
    const Kind kind = kind_of(value);
    if (kind == Kind::number) {
      into = read_number(value, name);
    } else if (kind == Kind::absent || kind == Kind::array || kind == Kind::string) {
      mismatch(value, name, "a Tensor or a number");
    } else {
      into = from_js<Tensor>(value, name);
    }
  }
};

namespace {

// The parameter's type picks the overload that takes options.
void define_unary(const char* name,
                  Tensor (*function)(const Tensor&, const ElementwiseOptions&, Context&)) {
  define(name, function, "x, options");
}

void define_binary(const char* name, Tensor (*function)(const Operand&, const Operand&,
                                                        const ElementwiseOptions&, Context&)) {
  define(name, function, "a, b, options");
}

}  // namespace

CONVKIT_BINDINGS(elementwise) {
  define_binary("add", &add);
  define_binary("sub", &sub);
  define_binary("mul", &mul);
  define_binary("div", &div);
  define_binary("pow", &pow);
  define_binary("minimum", &minimum);
  define_binary("maximum", &maximum);
  define("matmul", &matmul, "a, b");
  define_unary("abs", &abs);
  define_unary("exp", &exp);
  define_unary("log", &log);
  define_unary("sqrt", &sqrt);
  define("clamp", &clamp, "x, options");
  define_unary("relu", &relu);
  define("leakyRelu", &leaky_relu, "x, options");
  define("elu", &elu, "x, options");
  define("gelu", &gelu, "x, options");
  define_unary("silu", &silu);
  define_unary("sigmoid", &sigmoid);
  define_unary("hardSigmoid", &hard_sigmoid);
  define_unary("hardSwish", &hard_swish);
  define_unary("tanh", &tanh);
  define_binary("remainder", &remainder);
  define_binary("fmod", &fmod);
  define("lerp", &lerp, "start, end, weight, options");
  define_unary("neg", &neg);
  define_unary("sign", &sign);
  define_unary("reciprocal", &reciprocal);
  define_unary("round", &round);
  define_unary("floor", &floor);
  define_unary("ceil", &ceil);
  define_unary("erf", &erf);
  define_unary("softplus", &softplus);
  define_unary("softsign", &softsign);
  define_unary("mish", &mish);
  define_unary("selu", &selu);
  define("prelu", &prelu, "x, weight, options");
  define("cast", &cast, "x, dtype, options");
  define("Tensor.cast", &cast, "the tensor, dtype, options");
}

CONVKIT_BINDINGS(trigonometry) {
  define_unary("sin", &sin);
  define_unary("cos", &cos);
  define_unary("tan", &tan);
  define_unary("asin", &asin);
  define_unary("acos", &acos);
  define_unary("atan", &atan);
  define_unary("sinh", &sinh);
  define_unary("cosh", &cosh);
  define_unary("asinh", &asinh);
  define_unary("acosh", &acosh);
  define_unary("atanh", &atanh);
}

CONVKIT_BINDINGS(logic) {
  define_binary("equal", &equal);
  define_binary("notEqual", &not_equal);
  define_binary("greater", &greater);
  define_binary("greaterEqual", &greater_equal);
  define_binary("less", &less);
  define_binary("lessEqual", &less_equal);
  define_unary("isNan", &is_nan);
  define_unary("isInf", &is_inf);
  define("where", &where, "condition, a, b, options");
  define_unary("logicalNot", &logical_not);
  define_binary("logicalAnd", &logical_and);
  define_binary("logicalOr", &logical_or);
  define_binary("logicalXor", &logical_xor);
  define_unary("bitwiseNot", &bitwise_not);
  define_binary("bitwiseAnd", &bitwise_and);
  define_binary("bitwiseOr", &bitwise_or);
  define_binary("bitwiseXor", &bitwise_xor);
  define_binary("bitwiseLeftShift", &bitwise_left_shift);
  define_binary("bitwiseRightShift", &bitwise_right_shift);
}

}  // namespace convkit::bindings
