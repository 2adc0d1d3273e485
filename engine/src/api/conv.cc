// The eager convolutions and their gradients.
#include "convkit/conv.h"

#include "api/window_options.h"
#include "autodiff/recording.h"
#include "core/tensor_state.h"
#include "primitives/checks.h"
#include "primitives/conv.h"

namespace convkit {

using namespace detail;

namespace {

template <class Options>
Tensor forward(const char* name, const ConvSpec& spec, const Tensor& x, const Tensor& weight,
               const Options& options, Context& context) {
  return eager(name, context, Conv(spec, clamp_for(options.activation)), {x, weight, options.bias},
               options.out);
}

/// `pointwise` is absent for all but a separable convolution, and `depthwise` is then the gradient
/// of `weight`.
SeparableConvGradients backward(const char* name, const ConvSpec& spec, const Tensor& dy,
                                const Tensor& x, const Tensor& weight, const Tensor& pointwise,
                                const Tensor& bias, const WrtSet& wrt, Context& context) {
  return entry(name, context, [&](Engine& engine) {
    Conv plain(spec);
    SeparableConv separable(spec, {});
    const Types forward = pointwise ? separable.resolve(ViewsOf({x, weight, pointwise, bias}))
                                    : plain.resolve(ViewsOf({x, weight, bias}));
    check_gradient(view_of(dy, "gradOutput"), forward[0].shape, view_of(x));
    if (spec.algorithm == Algorithm::xnnpack) {
      fail(ErrorCode::unsupported, "algorithm 'xnnpack' has no gradients");
    }
    const bool is_separable = spec.weight_name != std::string_view("weight");
    const OperandSet wanted =
        wanted_gradients(wrt, {{Wrt::input, x},
                               {is_separable ? Wrt::depthwise : Wrt::weight, weight},
                               {Wrt::pointwise, pointwise},
                               {Wrt::bias, bias}});
    const bool is_fft = spec.algorithm == Algorithm::fft;
    if ((is_fft || spec.algorithm == Algorithm::winograd) && (wanted & 1U) == 0) {
      fail(ErrorCode::unsupported,
           "algorithm '{}' serves the input's gradient, which wrt does not name",
           {is_fft ? "fft" : "winograd"});
    }

    Eager b(engine, active_recording());
    std::array<Value, 3> result;
    if (pointwise) {
      result = separable_gradients(b, separable, dy, {x, weight, pointwise}, wanted & 0b111U);
    } else {
      if ((wanted & 1U) != 0) result[0] = conv_input_gradient(b, spec, dy, x.shape(), weight);
      if ((wanted & 2U) != 0) result[1] = conv_weight_gradient(b, spec, dy, x, weight.shape());
    }
    const ImageLayout& images = (pointwise ? separable.geometry : plain.geometry).images;
    return SeparableConvGradients{
        result[0], result[1], result[2],
        (wanted & 8U) != 0 ? conv_bias_gradient(b, images, dy, bias.shape()) : Tensor()};
  });
}

template <class Options>
ConvGradients backward(const char* name, ConvSpec::Kind kind, const Tensor& dy, const Tensor& x,
                       const Tensor& weight, const Options& options, Context& context) {
  SeparableConvGradients all = backward(name, conv_spec(kind, options), dy, x, weight, {},
                                        options.bias, options.wrt, context);
  return {std::move(all.input), std::move(all.depthwise), std::move(all.bias)};
}

}  // namespace

Tensor conv(const Tensor& x, const Tensor& weight, const ConvOptions& options, Context& context) {
  return forward("conv", conv_spec(ConvSpec::Kind::ordinary, options), x, weight, options, context);
}

Tensor conv_transpose(const Tensor& x, const Tensor& weight, const ConvTransposeOptions& options,
                      Context& context) {
  return forward("convTranspose", conv_spec(ConvSpec::Kind::transposed, options), x, weight,
                 options, context);
}

Tensor depthwise_conv(const Tensor& x, const Tensor& weight, const DepthwiseConvOptions& options,
                      Context& context) {
  return forward("depthwiseConv", conv_spec(ConvSpec::Kind::depthwise, options), x, weight, options,
                 context);
}

Tensor separable_conv(const Tensor& x, const Tensor& depthwise, const Tensor& pointwise,
                      const SeparableConvOptions& options, Context& context) {
  constexpr const char* kName = "separableConv";
  const ConvSpec spec = separable_spec(options);
  if (!pointwise) return forward(kName, spec, x, depthwise, options, context);
  return eager(kName, context, SeparableConv(spec, clamp_for(options.activation)),
               {x, depthwise, pointwise, options.bias}, options.out);
}

ConvGradients conv_backward(const Tensor& grad_output, const Tensor& x, const Tensor& weight,
                            const ConvBackwardOptions& options, Context& context) {
  return backward("convBackward", ConvSpec::Kind::ordinary, grad_output, x, weight, options,
                  context);
}

ConvGradients conv_transpose_backward(const Tensor& grad_output, const Tensor& x,
                                      const Tensor& weight,
                                      const ConvTransposeBackwardOptions& options,
                                      Context& context) {
  return backward("convTransposeBackward", ConvSpec::Kind::transposed, grad_output, x, weight,
                  options, context);
}

ConvGradients depthwise_conv_backward(const Tensor& grad_output, const Tensor& x,
                                      const Tensor& weight,
                                      const DepthwiseConvBackwardOptions& options,
                                      Context& context) {
  return backward("depthwiseConvBackward", ConvSpec::Kind::depthwise, grad_output, x, weight,
                  options, context);
}

SeparableConvGradients separable_conv_backward(const Tensor& grad_output, const Tensor& x,
                                               const Tensor& depthwise, const Tensor& pointwise,
                                               const SeparableConvBackwardOptions& options,
                                               Context& context) {
  return backward("separableConvBackward", separable_spec(options), grad_output, x, depthwise,
                  pointwise, options.bias, options.wrt, context);
}

}  // namespace convkit
