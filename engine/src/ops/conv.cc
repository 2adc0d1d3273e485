// The eager convolutions and their gradients.
#include "convkit/conv.h"

#include <utility>

#include "math/map.h"
#include "ops/conv_layer.h"

namespace convkit {

using namespace detail;

namespace {

using Kind = ConvArguments::Kind;

/// The inputs are `x`, the two weights and the bias. They are saved, and then the result.
void conv_gradient(Backward& back, ConvArguments arguments) {
  if (const Activation activation = arguments.options.activation; activation != Activation::none) {
    const View& y = view_of(back.saved(4));
    const Step steps[] = {{ElementOp::less, 6.0},
                          {ElementOp::mul, y},
                          {ElementOp::gate_above, view_of(back.grad), {}, true}};
    Tensor gated = back.spare();
    map(back.engine, view_of(gated), y,
        std::span(steps).subspan(activation == Activation::relu6 ? 0 : 2));
    back.grad = std::move(gated);
  }
  arguments.weight = back.saved(1);
  arguments.pointwise = back.saved(2);
  arguments.options.bias = back.saved(3);
  arguments.options.activation = Activation::none;
  // An algorithm that serves a call may not serve its gradients.
  if (arguments.options.algorithm != Algorithm::direct) {
    arguments.options.algorithm = Algorithm::automatic;
  }
  const Wrt names[] = {Wrt::input, arguments.kind == Kind::separable ? Wrt::depthwise : Wrt::weight,
                       Wrt::pointwise, Wrt::bias};
  SeparableConvGradients all =
      ConvLayer(std::move(arguments))
          .backward(back.engine, back.grad, back.saved(0), wanted(back, names));
  back.give(0, std::move(all.input));
  back.give(1, std::move(all.depthwise));
  back.give(2, std::move(all.pointwise));
  back.give(3, std::move(all.bias));
}

void record_conv(const Tensor& y, const Tensor& x, ConvArguments bare) {
  const Tensor weight = std::exchange(bare.weight, {});
  const Tensor pointwise = std::exchange(bare.pointwise, {});
  const Tensor bias = std::exchange(bare.options.bias, {});
  if (!tracked({x, weight, pointwise, bias})) return;
  record(y, {x, weight, pointwise, bias},
         {x, weight, pointwise, bias, bare.options.activation == Activation::none ? Tensor() : y},
         [bare](Backward& back) { conv_gradient(back, bare); });
}

Tensor forward(const char* name, const Tensor& x, const ConvArguments& arguments,
               Context& context) {
  return entry(name, context, [&](Engine& engine) {
    float_view(x, "input");
    Tensor y = ConvLayer(arguments).forward(engine, x, arguments.options.out);
    if (recording()) record_conv(y, x, arguments);
    return y;
  });
}

SeparableConvGradients backward(const char* name, const Tensor& gradient, const Tensor& x,
                                const ConvArguments& arguments, const WrtSet& wrt,
                                Context& context) {
  return entry(name, context, [&](Engine& engine) {
    SeparableConvGradients all = ConvLayer(arguments).backward(engine, gradient, x, wrt);
    record_opaque({all.input, all.depthwise, all.pointwise, all.bias},
                  {gradient, x, arguments.weight, arguments.pointwise});
    return all;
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
