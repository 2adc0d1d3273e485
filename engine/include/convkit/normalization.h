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
  Tensor weight = {};
  Tensor bias = {};
  /// The running statistics: required unless `training`, and updated in place when it is.
  Tensor mean = {};
  Tensor variance = {};
  /// Normalises with the batch's own statistics.
  bool training = false;
  /// The batch's share in the updated running statistics.
  double momentum = 0.1;
  double epsilon = 1e-5;
};

struct GroupNormOptions {
  Layout layout = Layout::channels_last;
  /// Required. As many groups as channels is instance normalisation.
  std::int64_t groups = 0;
  Tensor weight = {};
  Tensor bias = {};
  double epsilon = 1e-5;
};

struct LayerNormOptions {
  /// The default is the last axes, as many as `weight` or `bias` has, or else the last one.
  PerAxis axes = {};
  /// `weight` and `bias` have the sizes of `axes`.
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
