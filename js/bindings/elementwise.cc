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
template <Tensor (*kFunction)(const Tensor&, const ElementwiseOptions&, Context&)>
void define_unary(const char* name) {
  define<kFunction>(name, "x, options");
}

template <Tensor (*kFunction)(const Operand&, const Operand&, const ElementwiseOptions&, Context&)>
void define_binary(const char* name) {
  define<kFunction>(name, "a, b, options");
}

}  // namespace

CONVKIT_BINDINGS(elementwise) {
  define_binary<&add>("add");
  define_binary<&sub>("sub");
  define_binary<&mul>("mul");
  define_binary<&div>("div");
  define_binary<&pow>("pow");
  define_binary<&minimum>("minimum");
  define_binary<&maximum>("maximum");
  define<&matmul>("matmul", "a, b");
  define_unary<&abs>("abs");
  define_unary<&exp>("exp");
  define_unary<&log>("log");
  define_unary<&sqrt>("sqrt");
  define<&clamp>("clamp", "x, options");
  define_unary<&relu>("relu");
  define<&leaky_relu>("leakyRelu", "x, options");
  define<&elu>("elu", "x, options");
  define<&gelu>("gelu", "x, options");
  define_unary<&silu>("silu");
  define_unary<&sigmoid>("sigmoid");
  define_unary<&hard_sigmoid>("hardSigmoid");
  define_unary<&hard_swish>("hardSwish");
  define_unary<&tanh>("tanh");
  define_binary<&remainder>("remainder");
  define_binary<&fmod>("fmod");
  define<&lerp>("lerp", "start, end, weight, options");
  define_unary<&neg>("neg");
  define_unary<&sign>("sign");
  define_unary<&reciprocal>("reciprocal");
  define_unary<&round>("round");
  define_unary<&floor>("floor");
  define_unary<&ceil>("ceil");
  define_unary<&erf>("erf");
  define_unary<&softplus>("softplus");
  define_unary<&softsign>("softsign");
  define_unary<&mish>("mish");
  define_unary<&selu>("selu");
  define<&prelu>("prelu", "x, weight, options");
  define<&cast>("cast", "x, dtype, options");
}

CONVKIT_BINDINGS(trigonometry) {
  define_unary<&sin>("sin");
  define_unary<&cos>("cos");
  define_unary<&tan>("tan");
  define_unary<&asin>("asin");
  define_unary<&acos>("acos");
  define_unary<&atan>("atan");
  define_unary<&sinh>("sinh");
  define_unary<&cosh>("cosh");
  define_unary<&asinh>("asinh");
  define_unary<&acosh>("acosh");
  define_unary<&atanh>("atanh");
}

CONVKIT_BINDINGS(logic) {
  define_binary<&equal>("equal");
  define_binary<&not_equal>("notEqual");
  define_binary<&greater>("greater");
  define_binary<&greater_equal>("greaterEqual");
  define_binary<&less>("less");
  define_binary<&less_equal>("lessEqual");
  define_unary<&is_nan>("isNan");
  define_unary<&is_inf>("isInf");
  define<&where>("where", "condition, a, b, options");
  define_unary<&logical_not>("logicalNot");
  define_binary<&logical_and>("logicalAnd");
  define_binary<&logical_or>("logicalOr");
  define_binary<&logical_xor>("logicalXor");
  define_unary<&bitwise_not>("bitwiseNot");
  define_binary<&bitwise_and>("bitwiseAnd");
  define_binary<&bitwise_or>("bitwiseOr");
  define_binary<&bitwise_xor>("bitwiseXor");
  define_binary<&bitwise_left_shift>("bitwiseLeftShift");
  define_binary<&bitwise_right_shift>("bitwiseRightShift");
}

}  // namespace convkit::bindings
