// Binds convkit/conv.h.
#include "convkit/conv.h"

#include "function.h"

namespace convkit::bindings {

CONVKIT_HANDLE(Operator, "an Operator");

Value run_prepared(Address prepared, Address x, Address out) {
  Value result = {};
  guard("run", [&] {
    const Tensor y = object_at<Operator>(prepared).run(tensor_at(x), tensor_at(out));
    if (out == 0) result = to_js(y);
  });
  return result;
}

CONVKIT_BINDINGS(conv) {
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

}  // namespace convkit::bindings
