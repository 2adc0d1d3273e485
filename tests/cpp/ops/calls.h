// A named call of every differentiable operator, with PyTorch's figures for it from pytorch.txt.
#pragma once

#include <string>
#include <vector>

#include "convkit/convkit.h"
#include "support/tensors.h"

namespace convkit::test {

using Tensors = std::vector<Tensor>;

/// The values that pytorch.py makes: all different, between `low` and 4.
Tensor filled(const Shape& shape, int seed, double low = -4, DType dtype = DType::float64);

struct OperatorCall {
  std::string name;
  Tensor (*function)(const Tensors& inputs, Context& context);
  Tensors inputs;
  Shape result;
  /// The result's dot product with `filled(…, 9)`, and then those of its gradients with
  /// `filled(…, 8)`.
  Values dots;

  /// The result, and then the gradients of the first of `dots`.
  [[nodiscard]] Tensors differentiate(const Tensors& at, Context& context) const;
};

std::vector<OperatorCall> operator_calls();

}  // namespace convkit::test
