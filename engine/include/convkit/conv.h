// Convolutions over 1, 2 or 3 spatial axes, their gradients, and their prepared forms.
//
// The weight's rank gives the number of spatial axes; an input with one axis fewer has no batch
// axis. `stride` and `dilation` default to 1. `bias` is `[outputs]`, `[1, outputs]` or
// `[outputs, 1]`. `out` receives the result, and may not overlap an input.
#pragma once

#include <cstdint>
#include <memory>

#include "convkit/context.h"
#include "convkit/options.h"
#include "convkit/tensor.h"

namespace convkit {

struct ConvOptions {
  Layout layout = Layout::channels_last;
  Tensor bias = {};
  PerAxis stride = {};
  PaddingSpec padding = {};
  PerAxis dilation = {};
  std::int64_t groups = 1;
  WeightLayout weight_layout = WeightLayout::automatic;
  Activation activation = Activation::none;
  Algorithm algorithm = Algorithm::automatic;
  Tensor out = {};
};

struct ConvTransposeOptions {
  Layout layout = Layout::channels_last;
  Tensor bias = {};
  PerAxis stride = {};
  PaddingSpec padding = {};
  PerAxis dilation = {};
  std::int64_t groups = 1;
  WeightLayout weight_layout = WeightLayout::automatic;
  Activation activation = Activation::none;
  Algorithm algorithm = Algorithm::automatic;
  PerAxis output_padding = {};
  Dims output_size = {};
  Tensor out = {};
};

struct DepthwiseConvOptions {
  Layout layout = Layout::channels_last;
  Tensor bias = {};
  PerAxis stride = {};
  PaddingSpec padding = {};
  PerAxis dilation = {};
  WeightLayout weight_layout = WeightLayout::automatic;
  Activation activation = Activation::none;
  Algorithm algorithm = Algorithm::automatic;
  Tensor out = {};
};

using SeparableConvOptions = DepthwiseConvOptions;

/// Cross-correlation. The weight is `[k…, inputs / groups, outputs]`, or
/// `[outputs, inputs / groups, k…]` when channels come first.
CONVKIT_API Tensor conv(const Tensor& x, const Tensor& weight, const ConvOptions& options = {},
                        Context& context = default_context());

/// The adjoint of `conv`. The weight is `[k…, outputs / groups, inputs]`, or
/// `[inputs, outputs / groups, k…]` when channels come first. Each axis gives
/// `(size - 1) * stride + dilation * (k - 1) + 1 - before - after + output_padding` outputs, or
/// `output_size`.
CONVKIT_API Tensor conv_transpose(const Tensor& x, const Tensor& weight,
                                  const ConvTransposeOptions& options = {},
                                  Context& context = default_context());

/// Filters channel `c` alone, into outputs `c * M + m`. The weight is `[k…, C, M]`, or
/// `[M, C, k…]` when channels come first.
CONVKIT_API Tensor depthwise_conv(const Tensor& x, const Tensor& weight,
                                  const DepthwiseConvOptions& options = {},
                                  Context& context = default_context());

/// `depthwise_conv`, then a 1×1 `conv` unless `pointwise` is `Tensor{}`, then bias and activation.
CONVKIT_API Tensor separable_conv(const Tensor& x, const Tensor& depthwise, const Tensor& pointwise,
                                  const SeparableConvOptions& options = {},
                                  Context& context = default_context());

struct ConvBackwardOptions {
  Layout layout = Layout::channels_last;
  Tensor bias = {};
  PerAxis stride = {};
  PaddingSpec padding = {};
  PerAxis dilation = {};
  std::int64_t groups = 1;
  WeightLayout weight_layout = WeightLayout::automatic;
  Algorithm algorithm = Algorithm::automatic;
  WrtSet wrt = {};
};

struct ConvTransposeBackwardOptions {
  Layout layout = Layout::channels_last;
  Tensor bias = {};
  PerAxis stride = {};
  PaddingSpec padding = {};
  PerAxis dilation = {};
  std::int64_t groups = 1;
  WeightLayout weight_layout = WeightLayout::automatic;
  Algorithm algorithm = Algorithm::automatic;
  PerAxis output_padding = {};
  Dims output_size = {};
  WrtSet wrt = {};
};

struct DepthwiseConvBackwardOptions {
  Layout layout = Layout::channels_last;
  Tensor bias = {};
  PerAxis stride = {};
  PaddingSpec padding = {};
  PerAxis dilation = {};
  WeightLayout weight_layout = WeightLayout::automatic;
  Algorithm algorithm = Algorithm::automatic;
  WrtSet wrt = {};
};

using SeparableConvBackwardOptions = DepthwiseConvBackwardOptions;

/// Each gradient has its tensor's shape. One that was not computed is `Tensor{}`.
struct ConvGradients {
  Tensor input;
  Tensor weight;
  Tensor bias;
};

struct SeparableConvGradients {
  Tensor input;
  Tensor depthwise;
  Tensor pointwise;
  Tensor bias;
};

CONVKIT_API ConvGradients conv_backward(const Tensor& grad_output, const Tensor& x,
                                        const Tensor& weight,
                                        const ConvBackwardOptions& options = {},
                                        Context& context = default_context());
CONVKIT_API ConvGradients conv_transpose_backward(const Tensor& grad_output, const Tensor& x,
                                                  const Tensor& weight,
                                                  const ConvTransposeBackwardOptions& options = {},
                                                  Context& context = default_context());
CONVKIT_API ConvGradients depthwise_conv_backward(const Tensor& grad_output, const Tensor& x,
                                                  const Tensor& weight,
                                                  const DepthwiseConvBackwardOptions& options = {},
                                                  Context& context = default_context());
CONVKIT_API SeparableConvGradients separable_conv_backward(
    const Tensor& grad_output, const Tensor& x, const Tensor& depthwise, const Tensor& pointwise,
    const SeparableConvBackwardOptions& options = {}, Context& context = default_context());

namespace detail {
struct OperatorState;
}

/// A convolution with its own copy of the weights, packed once for each algorithm that its inputs
/// call for. It takes inputs of any size, and may be run from several threads at once.
class CONVKIT_API Operator {
 public:
  Operator() = default;

  /// Runs on the context that it was prepared on. On a repeated size with `out`, it allocates
  /// nothing.
  Tensor run(const Tensor& x, const Tensor& out = {}) const;
  Tensor run(const Tensor& x, const Tensor& out, Context& context) const;
  /// The algorithm that `run` uses for an input of this shape; never `automatic`.
  [[nodiscard]] Algorithm algorithm_for(const Shape& shape) const;

 private:
  friend struct detail::Access;
  std::shared_ptr<const detail::OperatorState> state_;
};

CONVKIT_API Operator prepare_conv(const Tensor& weight, const ConvOptions& options = {},
                                  Context& context = default_context());
CONVKIT_API Operator prepare_conv_transpose(const Tensor& weight,
                                            const ConvTransposeOptions& options = {},
                                            Context& context = default_context());
CONVKIT_API Operator prepare_depthwise_conv(const Tensor& weight,
                                            const DepthwiseConvOptions& options = {},
                                            Context& context = default_context());
CONVKIT_API Operator prepare_separable_conv(const Tensor& depthwise, const Tensor& pointwise,
                                            const SeparableConvOptions& options = {},
                                            Context& context = default_context());

}  // namespace convkit
