// Seeded random tensors and dropout.
//
// `seed` is required, and there is no hidden state: an element depends on the seed and on its
// row-major place alone, whatever the threads, the instruction set and the language.
#pragma once

#include <cstdint>
#include <optional>

#include "convkit/context.h"
#include "convkit/options.h"
#include "convkit/tensor.h"

namespace convkit {

struct RandomNormalOptions {
  /// Required. A whole number, 0 or more. One seed gives the same elements on every machine and in
  /// every language.
  std::optional<std::uint64_t> seed = {};
  /// The distribution's mean.
  double mean = 0;
  /// The standard deviation.
  double std = 1;
  /// The result's type, which is a float type.
  DType dtype = DType::float32;
};

struct RandomUniformOptions {
  std::optional<std::uint64_t> seed = {};
  /// Every element is at least this.
  double low = 0;
  /// Every element is below this, also after rounding to `dtype`.
  double high = 1;
  DType dtype = DType::float32;
};

struct HeNormalOptions {
  /// Where the weight has its outputs. `channels_last` is the last axis (hwio, or the right side of
  /// `matmul`), and `channels_first` the first (oihw).
  Layout layout = Layout::channels_last;
  std::optional<std::uint64_t> seed = {};
  /// The inputs to one output. The default is the product of the other axes.
  std::optional<std::int64_t> fan_in = {};
  DType dtype = DType::float32;
};

struct DropoutOptions {
  /// Required. A whole number, 0 or more. Pass another on each step, or the same elements are
  /// dropped.
  std::optional<std::uint64_t> seed = {};
  /// The chance that an element becomes 0.
  double p = 0.5;
  /// With `false` the result is a copy of the input.
  bool training = true;
};

CONVKIT_API Tensor random_normal(const Shape& shape, const RandomNormalOptions& options,
                                 Context& context = default_context());
CONVKIT_API Tensor random_uniform(const Shape& shape, const RandomUniformOptions& options,
                                  Context& context = default_context());
/// Normal with a variance of `2 / fan_in`: first weights for a layer that a ReLU follows.
CONVKIT_API Tensor he_normal(const Shape& shape, const HeNormalOptions& options,
                             Context& context = default_context());

/// Sets elements to 0 at random, and divides the others by `1 - p`.
CONVKIT_API Tensor dropout(const Tensor& x, const DropoutOptions& options,
                           Context& context = default_context());

}  // namespace convkit
