// Recurrent layers and Fourier transforms as plain loops in double precision, on row-major arrays.
#pragma once

#include "math/dft.h"
#include "math/recurrent.h"
#include "support/tensors.h"

namespace convkit::test {

/// Absent arrays are empty.
struct RecurrentProblem {
  detail::RecurrentOptions options;
  std::size_t steps = 1;
  std::size_t batch = 1;
  std::size_t inputs = 1;
  std::size_t hidden = 1;
  Values x, w, r, bias, peepholes, lengths, initial_h, initial_c;
};

struct RecurrentResult {
  Values y, h, c;
};

RecurrentResult reference_recurrent(const RecurrentProblem& problem);

/// `x` is `[signals, samples, parts]`, and the result `[signals, bins, parts]`.
Values reference_dft(const detail::DftOptions& options, const Values& x, const Values& window,
                     std::size_t signals, std::size_t bins);

}  // namespace convkit::test
