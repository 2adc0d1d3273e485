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
/// A parameter that the value does not depend on gets zeros. These are errors: a value that depends
/// on no parameter; a prepared operator or `out`; overwriting a tensor that a gradient needs; an
/// operator with no gradient, or a write in place, on the way to the value; a nested call.
CONVKIT_API ValueAndGrad value_and_grad(const std::function<Tensor()>& function,
                                        const NamedTensors& parameters,
                                        Context& context = default_context());

/// A view of `x` through which no gradient passes.
CONVKIT_API Tensor detach(const Tensor& x, Context& context = default_context());

/// Scales all of `grads` in place by one factor, so that their joint Euclidean norm is at most
/// `max_norm`, as PyTorch's `clip_grad_norm_` does. Returns the norm that they had.
CONVKIT_API double clip_grad_norm(const NamedTensors& grads, double max_norm,
                                  Context& context = default_context());

}  // namespace convkit
