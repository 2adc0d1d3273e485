// Gradients of any function that is made of convkit's operators.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "convkit/context.h"
#include "convkit/tensor.h"

namespace convkit {

using NamedTensors = std::map<std::string, Tensor>;

struct ValueAndGrad {
  Tensor value;
  /// A gradient for each parameter, under its name and in its shape and type.
  NamedTensors grads;
};

/// Runs `function`, which returns a float tensor of one element, and differentiates that with
/// respect to `parameters`. It records the operators that this thread calls meanwhile.
///
/// These are errors: a parameter that the value does not depend on; a prepared operator or `out`;
/// a write in place to or from a tensor that depends on a parameter, or to one that a gradient
/// needs; an operator with no gradient on the way to the value; a nested call.
CONVKIT_API ValueAndGrad value_and_grad(const std::function<Tensor()>& function,
                                        const NamedTensors& parameters,
                                        Context& context = default_context());

}  // namespace convkit
