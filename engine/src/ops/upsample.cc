// Upsampling by repetition, and its gradient, a sum pool.
#include "convkit/window_ops.h"
#include "core/copy.h"
#include "ops/window_call.h"
#include "window/pooling.h"

namespace convkit {

using namespace detail;

namespace {

ImageLayout frame_for(const View& input, Layout layout, const Dims& scale) {
  if (scale.empty() || scale.size() > kAxes)
    fail("scale {} must have one factor for each of 1, 2 or 3 spatial axes", {scale});
  for (const Index factor : scale) {
    if (factor < 1 || factor > kMaxExtent)
      fail("scale must be from 1 to {}, got {}", {kMaxExtent, factor});
  }
  return {input.shape, layout, scale.size()};
}

/// Each input spreads over a block of outputs, as in a transposed window.
Window window_for(const ImageLayout& frame, const Dims& scale) {
  return WindowSpec{.kernel = scale, .stride = scale, .transposed = true}.resolve(frame.size());
}

}  // namespace

Tensor upsample(const Tensor& x, const UpsampleOptions& options, Context& context) {
  return entry("upsample", context, [&](Engine& engine) {
    const View& input = float_view(x, "input");
    const ImageLayout frame = frame_for(input, options.layout, options.scale);
    const Window window = window_for(frame, options.scale);
    Tensor result =
        result_tensor(options.out, frame.output_shape(window, frame.channels()), input.dtype, {&x});
    View blocks = frame.image(view_of(result));
    for (std::size_t i = kAxes; i > 0; --i) blocks = blocks.split(i, window.axes[i - 1].in);
    copy(engine, blocks,
         frame.image(input).permuted({0, 1, -1, 2, -1, 3, -1, 4}).broadcast(blocks.shape));
    if (tracked({x})) {
      record(result, {x}, {x},
             [same = UpsampleBackwardOptions{options.layout, options.scale}](Backward& back) {
               back.give(0, upsample_backward(back.grad, back.saved(0), same, back.context));
             });
    }
    return result;
  });
}

Tensor upsample_backward(const Tensor& grad_output, const Tensor& x,
                         const UpsampleBackwardOptions& options, Context& context) {
  return entry("upsampleBackward", context, [&](Engine& engine) {
    const View& input = float_view(x, "input");
    const ImageLayout frame = frame_for(input, options.layout, options.scale);
    const Window window = window_for(frame, options.scale);
    const View& dy =
        gradient_view(grad_output, frame.output_shape(window, frame.channels()), input);
    Tensor result = allocate(input.shape, input.dtype);
    pool(engine, {Pooling::Kind::sum}, window.adjoint(), frame.image(dy),
         frame.image(view_of(result)));
    record_opaque({result}, {grad_output});
    return result;
  });
}

}  // namespace convkit
