// Binds convkit/conv.h.
#include "convkit/conv.h"

#include "function.h"
#include "options.h"

namespace convkit::wasm {

CONVKIT_STRUCT(ConvOptions, layout, bias, stride, padding, dilation, groups, weight_layout,
               activation, algorithm, out);
CONVKIT_STRUCT(ConvTransposeOptions, layout, bias, stride, padding, dilation, groups, weight_layout,
               activation, algorithm, output_padding, output_size, out);
CONVKIT_STRUCT(DepthwiseConvOptions, layout, bias, stride, padding, dilation, weight_layout,
               activation, algorithm, out);
CONVKIT_STRUCT(ConvBackwardOptions, layout, bias, stride, padding, dilation, groups, weight_layout,
               algorithm, wrt);
CONVKIT_STRUCT(ConvTransposeBackwardOptions, layout, bias, stride, padding, dilation, groups,
               weight_layout, algorithm, output_padding, output_size, wrt);
CONVKIT_STRUCT(DepthwiseConvBackwardOptions, layout, bias, stride, padding, dilation, weight_layout,
               algorithm, wrt);
CONVKIT_STRUCT(ConvGradients, input, weight, bias);
CONVKIT_STRUCT(SeparableConvGradients, input, depthwise, pointwise, bias);
CONVKIT_HANDLE(Operator, "an Operator");

namespace {

/// `Operator.run` on live handles. It passes numbers alone, which is several times cheaper.
Value run_prepared(std::uint32_t prepared, std::uint32_t x, std::uint32_t out) {
  Value result;
  guard("run", [&] {
    const Tensor y = pointer_from<const Operator>(prepared)->run(tensor_from(x), tensor_from(out));
    if (out == 0) result = to_js(y);
  });
  return result;
}

}  // namespace

EMSCRIPTEN_BINDINGS(conv) {
  define("conv", &conv, "x, weight, options");
  define("convTranspose", &conv_transpose, "x, weight, options");
  define("depthwiseConv", &depthwise_conv, "x, weight, options");
  define("separableConv", &separable_conv, "x, depthwise, pointwise, options");

  define("convBackward", &conv_backward, "grad_output, x, weight, options");
  define("convTransposeBackward", &conv_transpose_backward, "grad_output, x, weight, options");
  define("depthwiseConvBackward", &depthwise_conv_backward, "grad_output, x, weight, options");
  define("separableConvBackward", &separable_conv_backward,
         "grad_output, x, depthwise, pointwise, options");

  define("prepareConv", &prepare_conv, "weight, options");
  define("prepareConvTranspose", &prepare_conv_transpose, "weight, options");
  define("prepareDepthwiseConv", &prepare_depthwise_conv, "weight, options");
  define("prepareSeparableConv", &prepare_separable_conv, "depthwise, pointwise, options");

  emscripten::function("runPrepared", &run_prepared);
  define(
      "Operator.run",
      [](const Operator& prepared, const Tensor& x, const Tensor& out) {
        return prepared.run(x, out);
      },
      "the operator, x, out");
  define(
      "Operator.algorithmFor",
      [](const Operator& prepared, const Shape& shape) { return prepared.algorithm_for(shape); },
      "the operator, shape");
}

}  // namespace convkit::wasm
