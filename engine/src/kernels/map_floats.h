// The element-wise functions of float32 and float64. Those that take no floats give `a`.
#pragma once

#include "kernels/element_math.h"
#include "kernels/map_loop.h"
#include "kernels/trigonometry.h"

namespace convkit::detail {
namespace {

template <class T>
[[gnu::noinline]] void map_floats(ElementOp op, const Grid<Bits<T>>& grid) {
  using V = Vec<T>;
  const V one = all<V>(1);
  switch (op) {
    case ElementOp::sin:
    case ElementOp::cos:
    case ElementOp::tan:
      CONVKIT_MAP(circular(op, a));
    case ElementOp::asin:
    case ElementOp::acos:
    case ElementOp::atan:
      CONVKIT_MAP(inverse_circular(op, a));
    case ElementOp::sinh:
    case ElementOp::cosh:
      CONVKIT_MAP(hyperbolic(op, a));
    case ElementOp::asinh:
    case ElementOp::acosh:
    case ElementOp::atanh:
      CONVKIT_MAP(inverse_hyperbolic(op, a));
    case ElementOp::bit_not:
    case ElementOp::bit_and:
    case ElementOp::bit_or:
    case ElementOp::bit_xor:
    case ElementOp::shift_left:
    case ElementOp::shift_right:
      CONVKIT_CASE(identity, a);
      CONVKIT_CASE(neg, -a);
      CONVKIT_CASE(abs, abs(a));
      CONVKIT_CASE(relu, max(a, V{}));
      CONVKIT_CASE(floor, floor(a));
      CONVKIT_CASE(ceil, -floor(-a));
      CONVKIT_CASE(round, round(a));
      CONVKIT_CASE(is_nan, where_else_zero(is_nan(a), one));
      CONVKIT_CASE(is_inf, where_else_zero(abs(a) == kInfinity<T>, one));
      CONVKIT_CASE(reciprocal, one / a);
      CONVKIT_CASE(sqrt, sqrt(a));
      CONVKIT_CASE(exp, precise_exp(a));
      CONVKIT_CASE(log, precise_log(a));
      CONVKIT_CASE(erf, erf(a));
      CONVKIT_CASE(tanh, tanh(a));
      CONVKIT_CASE(sigmoid, times_sigmoid(one, a));
      CONVKIT_CASE(silu, times_sigmoid(a, a));
      CONVKIT_CASE(gelu, gelu(a));
      CONVKIT_CASE(gelu_tanh, times_gelu_gate(a, a));
      CONVKIT_CASE(hard_swish, a * clamp(polynomial(a, 0.5, 1.0 / 6), V{}, one));
      CONVKIT_CASE(softplus, softplus(a));
      CONVKIT_CASE(softsign, a / (abs(a) + one));
      CONVKIT_CASE(mish, mish(a));
      CONVKIT_CASE(add, a + b);
      CONVKIT_CASE(sub, a - b);
      CONVKIT_CASE(mul, a * b);
      CONVKIT_CASE(div, a / b);
      CONVKIT_CASE(pow, power(a, b));
      CONVKIT_CASE(min, min_or_nan(a, b));
      CONVKIT_CASE(max, max_or_nan(a, b));
      CONVKIT_CASE(mod, (a = truncated_remainder(a, b), with_sign(a, b) < 0 ? a + b : a));
      CONVKIT_CASE(fmod, truncated_remainder(a, b));
      CONVKIT_CASE(equal, where_else_zero(a == b, one));
      CONVKIT_CASE(greater, where_else_zero(a > b, one));
      CONVKIT_CASE(less, where_else_zero(a < b, one));
      CONVKIT_CASE(not_equal, where_else_zero(a != b, one));
      CONVKIT_CASE(greater_equal, where_else_zero(a >= b, one));
      CONVKIT_CASE(less_equal, where_else_zero(a <= b, one));
      CONVKIT_CASE(leaky_relu, mul_add(min(a, V{}), b, max(a, V{})));
      CONVKIT_CASE(mul_add, mul_add(a, b, c));
      CONVKIT_CASE(clamp, clamp(a, b, c));
      CONVKIT_CASE(where, a != 0 ? b : c);
      CONVKIT_CASE(hard_sigmoid, clamp(mul_add(a, b, c), V{}, one));
      CONVKIT_CASE(elu, c * mul_add(exp_minus_one(min(a, V{})), b, max(a, V{})));
      CONVKIT_CASE(lerp, lerp(a, b, c));
      CONVKIT_CASE(shrink, a < -b ? a + c : where_else_zero(a > b, a - c));
      CONVKIT_CASE(quantize, round(a / b) + c);
      CONVKIT_CASE(fake_quantize, fake_quantize(a, b, c));
      CONVKIT_CASE(add_product, mul_add(b, c, a));
      CONVKIT_CASE(gate_above, where_else_zero(b > c, a));
      CONVKIT_CASE(gate_below, where_else_zero(b < c, a));
      CONVKIT_CASE(sign, where_else_zero(a > 0, one) - where_else_zero(a < 0, one));
      CONVKIT_CASE(silu_derivative, (b = times_sigmoid(one, a), b * mul_add(a, one - b, one)));
      CONVKIT_CASE(hard_swish_derivative,
                   a < 3 ? where_else_zero(a > -3, polynomial(a, 0.5, 1.0 / 3)) : one);
      CONVKIT_CASE(gelu_derivative, gelu_derivative(a));
      CONVKIT_CASE(gelu_tanh_derivative, gelu_tanh_derivative(a));
  }
}

}  // namespace
}  // namespace convkit::detail
