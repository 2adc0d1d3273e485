// Kernels for training: random numbers, and the optimizers' updates.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/table.h"

namespace convkit::detail {

/// Random numbers come from Threefry-2x32 with 20 rounds (Salmon, Moraes, Dror and Shaw, 2011),
/// keyed by `seed`. A block is `kRandomBlock` consecutive counters, starting at `first`, which must
/// be a multiple of `kRandomBlock`.
struct RandomBlock {
  std::uint64_t seed = 0;
  std::uint64_t first = 0;
};
inline constexpr int kRandomBlock = 256;

/// `count` elements of a parameter, its gradient and its running averages, none of which overlap.
struct UpdateRun {
  std::byte* parameter = nullptr;
  const std::byte* gradient = nullptr;
  /// Null for SGD without momentum.
  std::byte* first = nullptr;
  /// Null for all but Adam.
  std::byte* second = nullptr;
  Offset count = 0;
};

/// With `p` the parameter and `g` its gradient:
///   SGD    g += decay p;  first = beta1 first + g;  p -= rate (nesterov ? g + beta1 first : first)
///   Adam   first += (1 - beta1) (g - first);  second = beta2 second + (1 - beta2) g²;
///          p = (1 - decay) p - rate first / (√second + epsilon)
struct UpdateRule {
  double rate = 0;
  double decay = 0;
  double beta1 = 0;
  double beta2 = 0;
  double epsilon = 0;
  bool nesterov = false;
};

struct TrainingKernels {
  // These two give `offset + scale * r` for each counter, with the same bits on every instruction
  // set. `r` is uniform in [0, 1), or standard normal.
  void (*uniform)(const RandomBlock& block, double offset, double scale, double* to);
  void (*normal)(const RandomBlock& block, double offset, double scale, double* to);
  /// Writes `2 * kRandomBlock` bools, each true if a random word is at least `threshold`. The first
  /// words of all the counters come first, and then their second words.
  void (*survivors)(const RandomBlock& block, std::uint32_t threshold, std::uint8_t* to);
  /// Indexed by `dtype == DType::float64`.
  void (*update[2])(const UpdateRule& rule, const UpdateRun& run);
};

}  // namespace convkit::detail
