// The values that the operators' options take.
//
// In the options structs of all headers, a field without a comment means the same as the field of
// that name above it, or else what its enum's comment says.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "convkit/dims.h"
#include "convkit/export.h"

namespace convkit {

/// `channels_last` is `[N, spatial…, C]`, and `channels_first` is `[N, C, spatial…]`.
enum class Layout { channels_last, channels_first };

/// The order of the weight's axes. `hw` stands for all the spatial axes, and `i` and `o` for the
/// operator's own input and output channels. The default is TensorFlow's order when channels come
/// last, and PyTorch's when they come first.
enum class WeightLayout {
  /// C++ only.
  automatic,
  hwio,
  oihw,
  ohwi,
  hwoi,
  iohw,
  ihwo
};

/// A function that is applied last, in the same pass. The default is none.
enum class Activation {
  /// C++ only.
  none,
  relu,
  relu6
};

/// How a convolution or pool is computed. `direct` serves every call, and `fft` suits very large
/// kernels. A named algorithm that cannot
/// serve the call is `unsupported`, as `xnnpack` always is in WebAssembly.
enum class Algorithm { automatic, direct, winograd, xnnpack, fft };

/// `same` and `same_lower` give `ceil(size / stride)` outputs, with the odd element of padding
/// after and before. `causal` is `dilation * (k - 1)` before and none after.
enum class Padding { valid, same, same_lower, causal };

/// A tensor argument whose gradient is asked for.
enum class Wrt { input, weight, bias, depthwise, pointwise, kernel };

/// One number for every spatial axis (`2`), one for each (`{2, 1}`), or the default (`{}`).
class PerAxis {
 public:
  PerAxis() = default;
  PerAxis(std::int64_t value) : values_{value}, uniform_(true) {}
  PerAxis(std::floating_point auto value) = delete;
  PerAxis(std::initializer_list<std::int64_t> values) : values_(values) {}
  PerAxis(const Dims& values) : values_(values) {}

  [[nodiscard]] const Dims& values() const noexcept { return values_; }
  [[nodiscard]] bool uniform() const noexcept { return uniform_; }

 private:
  Dims values_;
  bool uniform_ = false;
};

/// A rule (`Padding::same`), a number (`1`), a number for each axis (`{1, 0}`), or
/// `{before, after}` for each axis (`{{1, 2}}` in 1D).
class CONVKIT_API PaddingSpec {
 public:
  struct Pair {
    std::int64_t before;
    std::int64_t after;
  };

  PaddingSpec() = default;
  PaddingSpec(Padding rule) : rule_(rule) {}
  PaddingSpec(std::int64_t all) : before_(all), after_(all) {}
  PaddingSpec(std::floating_point auto all) = delete;
  PaddingSpec(std::initializer_list<std::int64_t> each) : before_(each), after_(each) {}
  PaddingSpec(const Dims& each) : before_(each), after_(each) {}
  PaddingSpec(std::initializer_list<Pair> pairs) : PaddingSpec(std::span(pairs)) {}
  PaddingSpec(std::span<const Pair> pairs);

  /// `Padding::valid` where numbers are given.
  [[nodiscard]] Padding rule() const noexcept { return rule_; }
  [[nodiscard]] const PerAxis& before() const noexcept { return before_; }
  [[nodiscard]] const PerAxis& after() const noexcept { return after_; }

 private:
  Padding rule_ = Padding::valid;
  PerAxis before_;
  PerAxis after_;
};

/// The gradients to compute, as in `{Wrt::weight}`. The default is those of all tensors given.
class WrtSet {
 public:
  WrtSet() = default;
  WrtSet(std::initializer_list<Wrt> names) : WrtSet(std::span(names)) {}
  WrtSet(std::span<const Wrt> names) : all_(false) {
    for (const Wrt name : names) bits_ |= 1U << static_cast<unsigned>(name);
  }

  [[nodiscard]] bool all() const noexcept { return all_; }
  [[nodiscard]] bool names(Wrt name) const noexcept {
    return ((bits_ >> static_cast<unsigned>(name)) & 1U) != 0;
  }

 private:
  unsigned bits_ = 0;
  bool all_ = true;
};

}  // namespace convkit
