// What the algorithms that transform their weights have in common: Winograd's and Fourier's.
#pragma once

#include <array>
#include <cstdint>

#include "window/window.h"

namespace convkit::detail {

/// The size of a transform on each axis, in the algorithm's own terms.
using TransformSizes = std::array<std::uint8_t, kAxes>;

struct TransformChoice {
  TransformSizes sizes;
  /// The estimated time, which is infinite if no sizes serve.
  double cycles;
  /// The size of the packed weights.
  double bytes;
};

/// Transformed weights above 100 MB cost more memory than any speed-up is worth.
inline constexpr double kMostTransformedBytes = 1e8;

}  // namespace convkit::detail
