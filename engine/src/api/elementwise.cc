#include "convkit/elementwise.h"

#include <cmath>

#include "autodiff/recording.h"
#include "primitives/checks.h"

namespace convkit {

using namespace detail;

namespace {

Tensor binary(const char* name, ElementOp op, const Operand& a, const Operand& b,
              const Context& context) {
  return eager(name, context, [&](Eager& builder) {
    const View* left = a.is_number() ? nullptr : &float_view(a.tensor(), "a");
    const View* right = b.is_number() ? nullptr : &float_view(b.tensor(), "b");
    if (left != nullptr && right != nullptr) check_matching(*left, "a", *right, "b");
    return builder.map(op, a, b);
  });
}

Tensor unary(const char* name, ElementOp op, const Tensor& x, const Context& context, double b = 0,
             double c = 0) {
  return eager(name, context, [&](Eager& builder) {
    float_view(x, "input");
    if (std::isnan(b) || std::isnan(c)) fail("an option is NaN; it must be a number");
    return builder.map(op, x, b, c);
  });
}

}  // namespace

Tensor add(const Operand& a, const Operand& b, Context& context) {
  return binary("add", ElementOp::add, a, b, context);
}

Tensor sub(const Operand& a, const Operand& b, Context& context) {
  return binary("sub", ElementOp::sub, a, b, context);
}

Tensor mul(const Operand& a, const Operand& b, Context& context) {
  return binary("mul", ElementOp::mul, a, b, context);
}

Tensor div(const Operand& a, const Operand& b, Context& context) {
  return binary("div", ElementOp::div, a, b, context);
}

Tensor pow(const Operand& a, const Operand& b, Context& context) {
  return binary("pow", ElementOp::pow, a, b, context);
}

Tensor minimum(const Operand& a, const Operand& b, Context& context) {
  return binary("minimum", ElementOp::min, a, b, context);
}

Tensor maximum(const Operand& a, const Operand& b, Context& context) {
  return binary("maximum", ElementOp::max, a, b, context);
}

Tensor matmul(const Tensor& a, const Tensor& b, Context& context) {
  return eager("matmul", context, [&](Eager& builder) {
    matching_view(b, "b", float_view(a, "a"), "a");
    return builder.matmul(a, b);
  });
}

Tensor abs(const Tensor& x, Context& context) { return unary("abs", ElementOp::abs, x, context); }

Tensor exp(const Tensor& x, Context& context) { return unary("exp", ElementOp::exp, x, context); }

Tensor log(const Tensor& x, Context& context) { return unary("log", ElementOp::log, x, context); }

Tensor sqrt(const Tensor& x, Context& context) {
  return unary("sqrt", ElementOp::sqrt, x, context);
}

Tensor clamp(const Tensor& x, const ClampOptions& options, Context& context) {
  return unary("clamp", ElementOp::clamp, x, context, options.min, options.max);
}

Tensor relu(const Tensor& x, Context& context) {
  return unary("relu", ElementOp::relu, x, context);
}

Tensor leaky_relu(const Tensor& x, const LeakyReluOptions& options, Context& context) {
  return unary("leakyRelu", ElementOp::leaky_relu, x, context, options.negative_slope);
}

Tensor elu(const Tensor& x, const EluOptions& options, Context& context) {
  return unary("elu", ElementOp::elu, x, context, options.alpha, 1);
}

Tensor gelu(const Tensor& x, const GeluOptions& options, Context& context) {
  return unary(
      "gelu",
      options.approximate == GeluApproximation::tanh ? ElementOp::gelu_tanh : ElementOp::gelu, x,
      context);
}

Tensor silu(const Tensor& x, Context& context) {
  return unary("silu", ElementOp::silu, x, context);
}

Tensor sigmoid(const Tensor& x, Context& context) {
  return unary("sigmoid", ElementOp::sigmoid, x, context);
}

Tensor hard_sigmoid(const Tensor& x, Context& context) {
  return unary("hardSigmoid", ElementOp::hard_sigmoid, x, context, 1.0 / 6, 0.5);
}

Tensor hard_swish(const Tensor& x, Context& context) {
  return unary("hardSwish", ElementOp::hard_swish, x, context);
}

Tensor tanh(const Tensor& x, Context& context) {
  return unary("tanh", ElementOp::tanh, x, context);
}

}  // namespace convkit
