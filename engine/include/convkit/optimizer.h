// Optimizers, which update parameters in place from their gradients.
#pragma once

#include <memory>

#include "convkit/autodiff.h"
#include "convkit/context.h"

namespace convkit {

struct SgdOptions {
  /// The size of a step.
  double learning_rate = 1e-3;
  /// How much of its old value the velocity keeps.
  double momentum = 0;
  /// Adds this multiple of each parameter to its gradient.
  double weight_decay = 0;
  /// Nesterov's form of momentum.
  bool nesterov = false;
};

struct AdamOptions {
  double learning_rate = 1e-3;
  /// How much of its old value the average of the gradient keeps.
  double beta1 = 0.9;
  /// How much of its old value the average of the gradient's square keeps.
  double beta2 = 0.999;
  /// Added to the divisor.
  double epsilon = 1e-8;
  /// Decoupled: each step first multiplies a parameter by `1 - learning_rate * weight_decay`.
  double weight_decay = 0;
};

namespace detail {
struct OptimizerState;
}

/// A handle: copies share the state. It keeps its parameters alive, and runs on the context that it
/// was made on. A call that throws changes nothing.
class CONVKIT_API Optimizer {
 public:
  Optimizer() = default;

  /// `grads` has a gradient for each parameter and no other, under its name and in its shape and
  /// type.
  void step(const NamedTensors& grads) const;

  [[nodiscard]] double learning_rate() const;
  void set_learning_rate(double learning_rate) const;

  /// Copies of the step count, the learning rate and the running averages.
  [[nodiscard]] NamedTensors state() const;
  /// Copies in the `state()` of an optimizer of the same kind and parameter shapes.
  void load_state(const NamedTensors& state) const;

 private:
  friend struct detail::Access;
  std::shared_ptr<detail::OptimizerState> state_;
};

/// Stochastic gradient descent, as PyTorch's `SGD`. The parameters are float tensors or views that
/// do not overlap.
CONVKIT_API Optimizer sgd(const NamedTensors& parameters, const SgdOptions& options = {},
                          Context& context = default_context());

/// PyTorch's `AdamW`, but for the default weight decay.
CONVKIT_API Optimizer adam(const NamedTensors& parameters, const AdamOptions& options = {},
                           Context& context = default_context());

}  // namespace convkit
