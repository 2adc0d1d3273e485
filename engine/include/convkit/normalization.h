// Normalisation: `(x - mean) / sqrt(variance + epsilon) * weight + bias`, over different axes.
// `weight` and `bias` are optional, and every tensor has the type of `x`.
#pragma once

#include <cstdint>

#include "convkit/context.h"
#include "convkit/options.h"
#include "convkit/tensor.h"

namespace convkit {

struct BatchNormOptions {
  Layout layout = Layout::channels_last;
  /// Scales the result: `[C]`.
  Tensor weight = {};
  /// Added last, and shaped as `weight` is.
  Tensor bias = {};
  /// The running mean, `[C]`. With `training` it is optional and updated in place; without, it is
  /// needed.
  Tensor mean = {};
  /// The running variance, which goes with `mean`.
  Tensor variance = {};
  /// Normalises with the batch's own statistics.
  bool training = false;
  /// The batch's share in the updated running statistics.
  double momentum = 0.1;
  /// Added to the variance.
  double epsilon = 1e-5;
};

struct GroupNormOptions {
  Layout layout = Layout::channels_last;
  /// Required. How many groups the channels form. One for each channel is instance normalisation.
  std::int64_t groups = 0;
  Tensor weight = {};
  Tensor bias = {};
  double epsilon = 1e-5;
};

struct LayerNormOptions {
  /// The axes to normalise over. The default is the last axes, as many as `weight` or `bias` has,
  /// or else the last one.
  PerAxis axes = {};
  /// Scales the result, and has the sizes of `axes`.
  Tensor weight = {};
  Tensor bias = {};
  double epsilon = 1e-5;
};

/// Over all axes but the channels, for `x` with a batch axis and any number of spatial ones. The
/// other tensors are `[C]`.
CONVKIT_API Tensor batch_norm(const Tensor& x, const BatchNormOptions& options,
                              Context& context = default_context());
/// Over space and each group of channels, for each item of the batch. The other tensors are `[C]`.
CONVKIT_API Tensor group_norm(const Tensor& x, const GroupNormOptions& options,
                              Context& context = default_context());
CONVKIT_API Tensor layer_norm(const Tensor& x, const LayerNormOptions& options = {},
                              Context& context = default_context());

}  // namespace convkit
