// The eager convolutions and their gradients.
#include "convkit/conv.h"

#include <utility>

#include "ops/conv_layer.h"

namespace convkit {

using namespace detail;

namespace {

using Kind = ConvArguments::Kind;

Tensor forward(const char* name, const Tensor& x, const ConvArguments& arguments,
               Context& context) {
  return entry(name, context, [&](Engine& engine) {
    float_view(x, "input");
    return ConvLayer(arguments).forward(engine, x, arguments.options.out);
  });
}

SeparableConvGradients backward(const char* name, const Tensor& gradient, const Tensor& x,
                                const ConvArguments& arguments, const WrtSet& wrt,
                                Context& context) {
  return entry(name, context, [&](Engine& engine) {
    return ConvLayer(arguments).backward(engine, gradient, x, wrt);
  });
}

ConvGradients of_one_weight(SeparableConvGradients all) {
  return {std::move(all.input), std::move(all.depthwise), std::move(all.bias)};
}

}  // namespace

Tensor conv(const Tensor& x, const Tensor& weight, const ConvOptions& options, Context& context) {
  return forward("conv", x, conv_arguments(Kind::ordinary, weight, {}, options), context);
}

Tensor conv_transpose(const Tensor& x, const Tensor& weight, const ConvTransposeOptions& options,
                      Context& context) {
  return forward("convTranspose", x, conv_arguments(Kind::transposed, weight, {}, options),
                 context);
}

Tensor depthwise_conv(const Tensor& x, const Tensor& weight, const DepthwiseConvOptions& options,
                      Context& context) {
  return forward("depthwiseConv", x, conv_arguments(Kind::depthwise, weight, {}, options), context);
}

Tensor separable_conv(const Tensor& x, const Tensor& depthwise, const Tensor& pointwise,
                      const SeparableConvOptions& options, Context& context) {
  return forward("separableConv", x, conv_arguments(Kind::separable, depthwise, pointwise, options),
                 context);
}

ConvGradients conv_backward(const Tensor& grad_output, const Tensor& x, const Tensor& weight,
                            const ConvBackwardOptions& options, Context& context) {
  return of_one_weight(backward("convBackward", grad_output, x,
                                conv_arguments(Kind::ordinary, weight, {}, options), options.wrt,
                                context));
}

ConvGradients conv_transpose_backward(const Tensor& grad_output, const Tensor& x,
                                      const Tensor& weight,
                                      const ConvTransposeBackwardOptions& options,
                                      Context& context) {
  return of_one_weight(backward("convTransposeBackward", grad_output, x,
                                conv_arguments(Kind::transposed, weight, {}, options), options.wrt,
                                context));
}

ConvGradients depthwise_conv_backward(const Tensor& grad_output, const Tensor& x,
                                      const Tensor& weight,
                                      const DepthwiseConvBackwardOptions& options,
                                      Context& context) {
  return of_one_weight(backward("depthwiseConvBackward", grad_output, x,
                                conv_arguments(Kind::depthwise, weight, {}, options), options.wrt,
                                context));
}

SeparableConvGradients separable_conv_backward(const Tensor& grad_output, const Tensor& x,
                                               const Tensor& depthwise, const Tensor& pointwise,
                                               const SeparableConvBackwardOptions& options,
                                               Context& context) {
  return backward("separableConvBackward", grad_output, x,
                  conv_arguments(Kind::separable, depthwise, pointwise, options), options.wrt,
                  context);
}

}  // namespace convkit
