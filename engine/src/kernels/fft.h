// The passes of a fast Fourier transform, and the steps before and after them.
//
// The kernels work on rows of `width` adjacent numbers, one for each signal of a batch. A row that
// is shorter than a vector is still read and written as a whole vector, in ascending order. So the
// input and the output must not overlap, and each needs a vector of spare room behind it.
#pragma once

#include <cstddef>

#include "kernels/table.h"

namespace convkit::detail {

/// The largest prime that a pass takes as its radix.
inline constexpr int kMaxFftRadix = 31;

/// Complex numbers with their real and imaginary parts in separate arrays.
struct SplitComplex {
  std::byte* real;
  std::byte* imaginary;
};

/// One pass of Stockham's self-sorting transform, over rows `p < count` and `j, k < radix`:
/// `y[radix * p + k] = w^(p * k) * Σ_j x[p + count * j] * w^(count * j * k)`.
struct FftPass {
  SplitComplex y;
  SplitComplex x;
  /// 2, 4, or an odd number up to `kMaxFftRadix`.
  Offset radix;
  Offset count;
  Offset width;
  /// `w^i` is the pair of numbers at index `i * root_step`, for `w = exp(-2πi / (radix * count))`.
  const std::byte* roots;
  Offset root_step;
};

/// `y[k] = scale * factors[k] * x[k]` for the rows `k < count`.
struct FftTwiddle {
  SplitComplex y;
  SplitComplex x;
  /// The distances between rows, in elements.
  Offset y_step;
  Offset x_step;
  Offset count;
  Offset width;
  /// Pairs of a real and an imaginary part. Null stands for ones.
  const std::byte* factors = nullptr;
  double scale = 1;
  /// Real weights that multiply `x` first, or null. With a `window_step` of 2, the real and the
  /// imaginary part of a row each have their own.
  const std::byte* window = nullptr;
  Offset window_step = 1;
  /// If positive, `y[k] = scale * (a + b + factors[k] * (a - b))`, where `a = x[k]`,
  /// `b = conj(x[mirror - k])`, and indices wrap around at `period`. This converts between the
  /// spectrum of a real signal and that of its even and odd samples taken as complex pairs.
  Offset mirror = 0;
  Offset period = 0;
};

/// `y[i] += x[i] * conj(w[i])` for `i < count`, rounded up to whole vectors.
struct FftProduct {
  SplitComplex y;
  SplitComplex x;
  SplitComplex w;
  Offset count;
};

struct FftKernels {
  Offset lanes;
  void (*pass)(const FftPass& pass);
  void (*twiddle)(const FftTwiddle& twiddle);
  void (*add_product)(const FftProduct& product);
};

/// `engine.kernels<FftTable>().of[dtype == DType::float64]`.
struct FftTable {
  FftKernels of[2];
};

}  // namespace convkit::detail
