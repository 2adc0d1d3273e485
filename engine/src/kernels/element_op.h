// The functions that are applied element by element, of up to three arguments `a`, `b` and `c`.
#pragma once

#include <cstdint>

namespace convkit::detail {

/// `traits_of` says which take integers and bools. True is 1, and false is 0.
enum class ElementOp : std::uint8_t {
  identity,
  neg,
  abs,
  sign,  // NaN gives 0.
  relu,
  floor,
  ceil,
  round,  // A half goes to the even neighbour.
  is_nan,
  is_inf,
  reciprocal,
  sqrt,
  exp,
  log,
  erf,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  tanh,
  asinh,
  acosh,
  atanh,
  sigmoid,
  silu,
  gelu,
  gelu_tanh,
  hard_swish,
  softplus,
  softsign,
  mish,

  add,
  sub,
  mul,
  div,  // Integers truncate, and give 0 for a divisor of 0.
  pow,
  min,  // The result is NaN if either argument is, here and in max.
  max,
  mod,    // The result has the sign of b, as in Python.
  fmod,   // The result has the sign of a, as in C.
  equal,  // With b = 0, this is the logical "not".
  not_equal,
  greater,
  greater_equal,
  less_equal,
  less,
  leaky_relu,  // a > 0 ? a : a * b, which is also PRelu.

  mul_add,       // a * b + c
  clamp,         // min(max(a, b), c)
  where,         // a != 0 ? b : c
  lerp,          // a + c * (b - a), which is exactly a at c = 0 and b at c = 1.
  hard_sigmoid,  // clamp(a * b + c, 0, 1)
  elu,           // c * (a > 0 ? a : b * (exp(a) - 1)), which is also Selu.
  shrink,        // a < -b ? a + c : a > b ? a - c : 0
  /// `round(a / b) + c`, for a scale and a zero point. Writing the result to an integer type
  /// saturates it, which completes ONNX's QuantizeLinear.
  quantize,
  /// `clamp(round(a / b), c, c + 255) * b`: QuantizeLinear to 8 bits and then DequantizeLinear, bit
  /// for bit. `c` is the type's lowest value minus the zero point, and NaN counts as that lowest
  /// value. For other widths, chain `quantize`, `clamp` and `mul`.
  fake_quantize,

  // These take only integers and bools. On bools, the three binary ones are the logical operators.
  bit_not,
  bit_and,
  bit_or,
  bit_xor,
  shift_left,   // A count that is negative or too large shifts every bit out.
  shift_right,  // The sign bit is repeated.

  // These serve gradients.
  add_product,  // a + b * c
  gate_above,   // b > c ? a : 0
  gate_below,   // b < c ? a : 0
  silu_derivative,
  gelu_derivative,
  gelu_tanh_derivative,
  hard_swish_derivative,
};

struct ElementTraits {
  /// Whether it has an integer form. The others compute in floats, whatever they are given.
  bool takes_integers = false;
  /// Whether it is a comparison or a test, whose result is true or false.
  bool gives_bool = false;
  /// Whether it takes several times as long as an addition.
  bool is_transcendental = false;
};

constexpr ElementTraits traits_of(ElementOp op) {
  using enum ElementOp;
  switch (op) {
    case identity:
    case neg:
    case abs:
    case sign:
    case relu:
    case floor:
    case ceil:
    case round:
    case add:
    case sub:
    case mul:
    case div:
    case min:
    case max:
    case mod:
    case fmod:
    case leaky_relu:
    case mul_add:
    case clamp:
    case where:
    case shrink:
    case bit_not:
    case bit_and:
    case bit_or:
    case bit_xor:
    case shift_left:
    case shift_right:
      return {.takes_integers = true};
    case is_nan:
    case is_inf:
    case equal:
    case not_equal:
    case greater:
    case greater_equal:
    case less_equal:
    case less:
      return {.takes_integers = true, .gives_bool = true};
    case reciprocal:
    case sqrt:
    case lerp:
    case hard_sigmoid:
    case quantize:
    case fake_quantize:
    case add_product:
    case gate_above:
    case gate_below:
      return {};
    case exp:
    case log:
    case erf:
    case sin:
    case cos:
    case tan:
    case asin:
    case acos:
    case atan:
    case sinh:
    case cosh:
    case tanh:
    case asinh:
    case acosh:
    case atanh:
    case sigmoid:
    case silu:
    case gelu:
    case gelu_tanh:
    case hard_swish:
    case softplus:
    case softsign:
    case mish:
    case elu:
    case silu_derivative:
    case gelu_derivative:
    case gelu_tanh_derivative:
    case hard_swish_derivative:
      return {.is_transcendental = true};
    case pow:
      return {.takes_integers = true, .is_transcendental = true};
  }
  return {};
}

}  // namespace convkit::detail
