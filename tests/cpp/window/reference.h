// The window operators and their gradients as plain loops in double precision.
#pragma once

#include "window/problem.h"

namespace convkit::test {

struct Exact {
  /// Before any activation.
  Values output;
  std::array<Values, kRoles> gradients;
};

/// All arrays are row-major, in the shapes that `problem` gives.
Exact reference(const Problem& problem, const std::array<Values, kRoles>& arguments,
                const Values& dy);

}  // namespace convkit::test
