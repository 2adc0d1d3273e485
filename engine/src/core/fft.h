// The complex fast Fourier transform of any length, on a batch of signals within one task.
#pragma once

#include "core/buffer.h"
#include "core/dtype.h"
#include "core/function_ref.h"
#include "kernels/fft.h"

namespace convkit::detail {

class Engine;

struct ComplexNumber {
  double real;
  double imaginary;
};

/// `exp(-2πi k / n)` for any whole `k`. It is exact at quarter turns, and the same on every
/// platform.
ComplexNumber root_of_unity(Index k, Index n);

/// The numbers `entry(0)` to `entry(count - 1)`, as pairs of float32 or float64.
Buffer complex_table(DType dtype, Index count, FunctionRef<ComplexNumber(Index)> entry);

/// The memory of a transform. Each of the four arrays is `[rows, width]`: a column is one signal.
struct FftWorkspace {
  SplitComplex data;
  SplitComplex spare;
  Offset width;
};

/// A length whose prime factors are at most `kMaxFftRadix` takes one pass for each factor. Any
/// other length becomes a convolution of a longer, smooth length, by Bluestein's algorithm.
class Fft {
 public:
  Fft() = default;
  /// `dtype` is float32 or float64, and `length` at least 1.
  Fft(const Engine& engine, DType dtype, Index length);

  [[nodiscard]] const FftKernels& kernels() const { return *kernels_; }
  [[nodiscard]] Index length() const { return length_; }
  /// The length that the passes run at.
  [[nodiscard]] Index padded_length() const { return padded_length_; }

  [[nodiscard]] Index workspace_bytes(Index width) const;
  /// Lays a workspace over `memory`. The two arrays of `data` are one block, with room for
  /// `2 * (length() + 1)` rows, and so are those of `spare`.
  [[nodiscard]] FftWorkspace workspace(std::byte* memory, Index width) const;

  /// Replaces the first `length()` rows of `space.data` by their transform, and may exchange `data`
  /// and `spare` to do so. The inverse is not divided by the length.
  void transform(FftWorkspace& space, bool inverse) const noexcept;

 private:
  void run_passes(FftWorkspace& space) const;
  void multiply(FftWorkspace& space, const Buffer& factors, Index count) const;

  const FftKernels* kernels_ = nullptr;
  Index element_bytes_ = 0;
  Index length_ = 1;
  Index padded_length_ = 1;
  Buffer roots_;
  /// For Bluestein's algorithm: `exp(-πi k² / length)`, and the spectrum of its conjugate.
  Buffer chirp_;
  Buffer chirp_spectrum_;
};

}  // namespace convkit::detail
