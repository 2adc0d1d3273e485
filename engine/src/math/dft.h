// Discrete Fourier transforms of real and complex signals, from views to views.
#pragma once

#include <cstdint>

#include "core/fft.h"
#include "core/view.h"

namespace convkit::detail {

inline constexpr Index kMaxDftLength = Index{1} << 26;

struct DftOptions {
  /// From 1 to `kMaxDftLength`.
  Index length = 1;
  /// The inverse divides by the length.
  bool inverse = false;
  bool real_input = false;
  /// Only for an inverse of complex input, which is then the first `length / 2 + 1` bins of a real
  /// signal's spectrum.
  bool real_output = false;
};

/// The tables of one transform, made once and used for any number of signals.
class Dft {
 public:
  Dft(const Engine& engine, DType dtype, const DftOptions& options);

  /// Transforms `x`, `[…, samples, parts]`, into `y`, `[…, bins, parts]`, where `parts` is 1 for
  /// real numbers and 2 for complex ones. `x` is cut or padded with zeros to the length, and `y`
  /// takes the first `bins <= length` results. `window`, `[length]`, multiplies each signal first;
  /// it may be absent, and must be with `real_output`. Signals may overlap, as an STFT's frames do.
  /// Threads share the signals, so a single signal takes one thread.
  void run(Engine& engine, const View& y, const View& x, const View& window = {}) const;

 private:
  /// Whether a real signal of even length runs as a complex one of half that length.
  [[nodiscard]] bool halved() const { return fft_.length() != options_.length; }
  void run_block(const Engine& engine, const View& y, const View& x, const std::byte* window,
                 std::byte* scratch) const;

  DType dtype_;
  DftOptions options_;
  Fft fft_;
  /// What a real input needs after the complex transform, or a real output before it.
  Buffer factors_;
};

}  // namespace convkit::detail
