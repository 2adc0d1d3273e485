// The functions that are applied element by element, of up to three arguments `a`, `b` and `c`.
#pragma once

#include <cstdint>

namespace convkit::detail {

/// Those marked * also take integers and bools. A truth value is 1 or 0.
enum class ElementOp : std::uint8_t {
  identity,  // *
  neg,       // *
  abs,       // *
  relu,      // *
  floor,     // *
  ceil,      // *
  reciprocal,
  sqrt,
  exp,
  log,
  erf,
  tanh,
  sigmoid,
  silu,
  gelu,
  gelu_tanh,
  hard_swish,
  softplus,
  mish,

  add,         // *
  sub,         // *
  mul,         // *
  div,         // * Integers truncate, and give 0 for a divisor of 0.
  pow,         // *
  min,         // * NaN if either is.
  max,         // *
  mod,         // * Has the sign of b, as in Python.
  fmod,        // * Has the sign of a, as in C.
  equal,       // * With b = 0, this is "not".
  greater,     // *
  less,        // *
  leaky_relu,  // * a > 0 ? a : a * b; also PRelu.

  mul_add,       // * a * b + c
  clamp,         // * min(max(a, b), c)
  where,         // * a != 0 ? b : c
  hard_sigmoid,  // clamp(a * b + c, 0, 1)
  elu,           // c * (a > 0 ? a : b * (exp(a) - 1)); also Selu.

  // For gradients.
  add_product,  // a + b * c
  gate_above,   // b > c ? a : 0
  gate_below,   // b < c ? a : 0
  sign,         // The derivative of abs at a, and below, those of the other functions.
  silu_derivative,
  gelu_derivative,
  gelu_tanh_derivative,
  hard_swish_derivative,
};

}  // namespace convkit::detail
