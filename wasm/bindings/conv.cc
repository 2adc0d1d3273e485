// Binds convkit/conv.h.
#include "convkit/conv.h"

#include "function.h"

namespace convkit::wasm {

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
