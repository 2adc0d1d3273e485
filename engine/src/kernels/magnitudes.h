// Finds the smallest and the largest magnitude among floats.
#pragma once

#include <cstddef>

#include "convkit/tensor.h"
#include "kernels/table.h"

namespace convkit::detail {

/// A NaN counts as larger than an infinity.
struct Magnitudes {
  double smallest;
  double largest;
};

struct MagnitudeKernels {
  /// Measures `count` elements of a float type that lie `step` elements apart. There is at least
  /// one.
  Magnitudes (*measure)(const std::byte* from, DType dtype, Offset count, Offset step);
};

}  // namespace convkit::detail
