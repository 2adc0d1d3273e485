// Convolutions over 1, 2 or 3 spatial axes, their gradients, and their prepared forms.
//
// The weight's rank gives the number of spatial axes; an input with one axis fewer has no batch
// axis. A gradient call takes its forward call's options, less `activation` and `out`.
#pragma once

#include <cstdint>
#include <memory>

#include "convkit/context.h"
#include "convkit/options.h"
#include "convkit/tensor.h"

namespace convkit {

struct ConvOptions {
  Layout layout = Layout::channels_last;
  /// Added to each output channel: `[outputs]`, `[1, outputs]` or `[outputs, 1]`.
  Tensor bias = {};
  /// The step between windows: one number, or one for each spatial axis. Default 1.
  PerAxis stride = {};
  /// A rule, one number, a number for each spatial axis, or a pair of before and after for each.
  /// The default, `valid`, is no padding. `same` and `same_lower` give `ceil(size / stride)`
  /// outputs, and put the odd element after and before the input. `causal` puts all the padding
  /// before it.
  PaddingSpec padding = {};
  /// The step between a window's taps: one number, or one for each spatial axis. Default 1.
  PerAxis dilation = {};
  /// Splits the input and output channels into this many separate convolutions.
  std::int64_t groups = 1;
  WeightLayout weight_layout = WeightLayout::automatic;
  Activation activation = Activation::none;
  Algorithm algorithm = Algorithm::automatic;
  /// A tensor or view of the result's shape and type, which the call writes into and returns. It
  /// may not overlap an input.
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
  /// Extends the end of each axis, by less than its stride or its dilation. Default 0.
  PerAxis output_padding = {};
  /// The result's spatial size, in place of `output_padding`.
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
  /// The gradients to compute. The default is one for each tensor that is given.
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

/// Each gradient has the shape of its tensor. One that was not computed is absent.
struct ConvGradients {
  /// Optional. The gradient of `x`.
  Tensor input;
  /// Optional. The gradient of the weight.
  Tensor weight;
  /// Optional. The gradient of the bias.
  Tensor bias;
};

/// Each gradient has the shape of its tensor. One that was not computed is absent.
struct SeparableConvGradients {
  Tensor input;
  /// Optional. The gradient of the depthwise weight.
  Tensor depthwise;
  /// Optional. The gradient of the pointwise weight.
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
