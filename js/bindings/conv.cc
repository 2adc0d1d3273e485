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
  define<&conv>("conv", "x, weight, options");
  define<&conv_transpose>("convTranspose", "x, weight, options");
  define<&depthwise_conv>("depthwiseConv", "x, weight, options");
  define<&separable_conv>("separableConv", "x, depthwise, pointwise, options");

  define<&conv_backward>("convBackward", "grad_output, x, weight, options");
  define<&conv_transpose_backward>("convTransposeBackward", "grad_output, x, weight, options");
  define<&depthwise_conv_backward>("depthwiseConvBackward", "grad_output, x, weight, options");
  define<&separable_conv_backward>("separableConvBackward",
                                   "grad_output, x, depthwise, pointwise, options");

  define<&prepare_conv>("prepareConv", "weight, options");
  define<&prepare_conv_transpose>("prepareConvTranspose", "weight, options");
  define<&prepare_depthwise_conv>("prepareDepthwiseConv", "weight, options");
  define<&prepare_separable_conv>("prepareSeparableConv", "depthwise, pointwise, options");

  using This = const Operator&;
  define_class<Operator>("Operator", "the operator")
      .method(
          "run", [](This self, const Tensor& x, const Tensor& out) { return self.run(x, out); },
          "x, out")
      .method(
          "algorithmFor", [](This self, const Shape& shape) { return self.algorithm_for(shape); },
          "shape");
}

}  // namespace convkit::bindings
