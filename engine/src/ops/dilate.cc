// Grey-scale dilation and its gradients.
#include "convkit/window_ops.h"
#include "core/copy.h"
#include "ops/window_call.h"
#include "window/scatter.h"
#include "window/staging.h"

namespace convkit {

using namespace detail;

namespace {

std::size_t spatial_axes(const View& kernel) {
  if (kernel.rank() < 2 || kernel.rank() > kAxes + 1) {
    fail("kernel {} must have 2, 3 or 4 axes: one for channels, and 1, 2 or 3 spatial ones",
         {kernel.shape});
  }
  return kernel.rank() - 1;
}

/// A checked call. The kernel has the axes of an image without a batch.
struct Dilation {
  Dilation(Engine& engine, const Tensor& x, const Tensor& weights, Layout layout, WindowSpec spec)
      : input(float_view(x, "input")),
        kernel(matching_view(weights, "kernel", input)),
        kernel_frame(kernel.shape, layout, spatial_axes(kernel), "kernel"),
        frame(input.shape, layout, spatial_axes(kernel)),
        taps(kernel_frame.image(kernel)),
        packed(engine, taps, true) {
    if (kernel_frame.channels() != frame.channels()) {
      fail("input {} has {} channels but kernel {} has {}",
           {input.shape, frame.channels(), kernel.shape, kernel_frame.channels()});
    }
    spec.kernel = kernel_frame.size();
    window = spec.resolve(frame.size());
    output = frame.output_shape(window, frame.channels());
    job.depthwise = {.rule = TapOp::max_plus, .w = packed.load().data};
    job.weight_strides = kernel_strides(window, frame.channels());
  }

  const View& input;
  const View& kernel;
  ImageLayout kernel_frame;
  ImageLayout frame;
  View taps;
  Staged packed;
  Window window;
  Shape output;
  Channelwise job;
};

}  // namespace

Tensor dilate(const Tensor& x, const Tensor& kernel, const DilateOptions& options,
              Context& context) {
  return entry("dilate", context, [&](Engine& engine) {
    const Dilation call(engine, x, kernel, options.layout,
                        {{}, options.stride, options.padding, options.dilation});
    Tensor result = result_tensor(options.out, call.output, call.input.dtype, {&x, &kernel});
    run_staged(engine, call.window, call.frame.image(call.input), call.frame.image(view_of(result)),
               {}, [&](const Window& part, const View& in, const View& out, Epilogue) {
                 call.job.run(engine, part, in, out, {});
               });
    if (tracked({x, kernel})) {
      record(result, {x, kernel}, {x, kernel}, [options](Backward& back) {
        constexpr Wrt kNames[] = {Wrt::input, Wrt::kernel};
        DilateGradients both = dilate_backward(back.grad, back.saved(0), back.saved(1),
                                               {options.layout, options.stride, options.padding,
                                                options.dilation, wanted(back, kNames)},
                                               back.context);
        back.give(0, std::move(both.input));
        back.give(1, std::move(both.kernel));
      });
    }
    return result;
  });
}

DilateGradients dilate_backward(const Tensor& grad_output, const Tensor& x, const Tensor& kernel,
                                const DilateBackwardOptions& options, Context& context) {
  return entry("dilateBackward", context, [&](Engine& engine) {
    const Dilation call(engine, x, kernel, options.layout,
                        {{}, options.stride, options.padding, options.dilation});
    const View dy = call.frame.image(gradient_view(grad_output, call.output, call.input));
    const View image = call.frame.image(call.input);
    DilateGradients result;
    allocate_gradients(options.wrt,
                       {{Wrt::input, x, result.input}, {Wrt::kernel, kernel, result.kernel}});
    if (result.input)
      scatter_to_input(engine, call.job, call.window, dy, image,
                       call.frame.image(view_of(result.input)));
    if (result.kernel) {
      const View dw = call.kernel_frame.image(view_of(result.kernel));
      const Staged total(engine, dw, true);
      fill(engine, total.view(), 0);
      scatter_to_kernel(engine, call.job, call.window, dy, image, total.view());
      total.store();
    }
    record_opaque({result.input, result.kernel}, {grad_output, x, kernel});
    return result;
  });
}

}  // namespace convkit
