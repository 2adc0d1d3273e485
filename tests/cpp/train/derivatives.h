// Holds recorded gradients against finite differences.
#pragma once

#include <cmath>

#include "convkit/convkit.h"
#include "support/tensors.h"

namespace convkit::test {

/// Moves each float64 parameter along a random direction, and compares the change in a random
/// weighting of `function`'s result with what the gradient predicts.
inline void expect_derivatives(const std::function<Tensor()>& function,
                               const NamedTensors& parameters) {
  constexpr double kStep = 1e-6;
  Random random(3);
  const Tensor weights = random_tensor(random, function().shape(), DType::float64);
  const auto value = [&] { return sum(mul(function(), weights)); };
  for (const auto& [name, grad] : value_and_grad(value, parameters).grads) {
    const Tensor& parameter = parameters.at(name);
    const Tensor direction = random_tensor(random, parameter.shape(), DType::float64);
    parameter.add_scaled(direction, kStep);
    const double above = values(value())[0];
    parameter.add_scaled(direction, -2 * kStep);
    const double derivative = (above - values(value())[0]) / (2 * kStep);
    parameter.add_scaled(direction, kStep);
    EXPECT_GT(std::abs(derivative), 1e-5) << name;
    EXPECT_NEAR(dot(grad, direction), derivative, 1e-6 * (1 + std::abs(derivative))) << name;
  }
}

}  // namespace convkit::test
