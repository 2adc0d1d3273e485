#include "convkit/window_ops.h"

#include "api/window_options.h"
#include "autodiff/recording.h"
#include "core/tensor_state.h"
#include "primitives/checks.h"
#include "primitives/dilate.h"
#include "primitives/unfold.h"
#include "primitives/upsample.h"

namespace convkit {

using namespace detail;

namespace {

template <class Options>
WindowSpec window_for(const Options& options, const Dims& kernel = {}) {
  return {kernel, options.stride, options.padding, options.dilation};
}

/// Checks the arguments of a backward call against its `forward` primitive.
void check_backward(const Primitive& forward, Inputs inputs, const Tensor& grad_output) {
  const Shape shape = forward.infer(ViewsOf(inputs))[0].shape;
  check_gradient(view_of(grad_output, "gradOutput"), shape, view_of(inputs[0]));
}

}  // namespace

Tensor upsample(const Tensor& x, const UpsampleOptions& options, Context& context) {
  return eager("upsample", context, Upsample(options.layout, options.scale), {x}, options.out);
}

Tensor dilate(const Tensor& x, const Tensor& kernel, const DilateOptions& options,
              Context& context) {
  return eager("dilate", context, Dilate(options.layout, window_for(options)), {x, kernel},
               options.out);
}

Tensor unfold(const Tensor& x, const UnfoldOptions& options, Context& context) {
  return eager("unfold", context, Unfold(options.layout, window_for(options, options.window)), {x},
               options.out);
}

Tensor fold(const Tensor& columns, const FoldOptions& options, Context& context) {
  return eager("fold", context, Fold(options.layout, window_for(options), options.size), {columns},
               options.out);
}

Tensor upsample_backward(const Tensor& grad_output, const Tensor& x,
                         const UpsampleBackwardOptions& options, Context& context) {
  return eager("upsampleBackward", context, [&](Eager& b) {
    Upsample forward(options.layout, options.scale);
    check_backward(forward, {x}, grad_output);
    forward.resolve(ViewsOf({x}));
    return forward.gradient(b, grad_output);
  });
}

DilateGradients dilate_backward(const Tensor& grad_output, const Tensor& x, const Tensor& kernel,
                                const DilateBackwardOptions& options, Context& context) {
  return entry("dilateBackward", context, [&](Engine& engine) {
    const Dilate forward(options.layout, window_for(options));
    check_backward(forward, {x, kernel}, grad_output);
    const OperandSet wanted =
        wanted_gradients(options.wrt, {{Wrt::input, x}, {Wrt::kernel, kernel}});
    Eager b(engine, active_recording());
    const auto gradient = [&](std::size_t of) {
      if ((wanted & operand_bit(of)) == 0) return Tensor();
      return b.apply(DilateGradient(forward, of), {x, kernel, grad_output});
    };
    return DilateGradients{gradient(0), gradient(1)};
  });
}

}  // namespace convkit
