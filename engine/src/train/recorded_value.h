// Computes a value of a program with the operators that record their gradients.
#pragma once

#include <cstdint>

#include "graph/program.h"

namespace convkit::detail::graph {

/// What differs between a training run and any other.
struct Phase {
  bool training = false;
  std::uint64_t seed = 0;
};

/// As `evaluate`, for a program that no pass has rewritten. A result has its shape in the file's
/// axis order, but from the first convolution on, images lie channels-last in memory.
Tensor evaluate_recorded(const Machine& machine, const Value& value, const Phase& phase,
                         FunctionRef<Tensor(Id)> operand);

}  // namespace convkit::detail::graph
