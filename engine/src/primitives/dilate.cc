#include "primitives/dilate.h"

#include "core/copy.h"
#include "primitives/backward.h"
#include "window/scatter.h"
#include "window/staging.h"

namespace convkit::detail {
namespace {

/// Calls `use` with the depthwise job of a checked dilation, while its packed kernel is alive.
void with_job(Engine& engine, const Dilate& dilate, const View& kernel,
              FunctionRef<void(const Channelwise&)> use) {
  const View taps = dilate.kernel_layout.image(kernel);
  const Staged packed(engine, taps, true);
  use({.depthwise = {.rule = TapOp::max_plus, .w = packed.load().data},
       .weight_strides = kernel_strides(dilate.geometry.window, dilate.kernel_layout.channels())});
}

}  // namespace

Types Dilate::resolve(Views inputs) {
  const View& x = inputs.floating(0);
  const View& kernel = inputs.matching(1, "kernel", x);
  if (kernel.rank() < 2 || kernel.rank() > kAxes + 1) {
    fail("kernel {} must have 2, 3 or 4 axes: one for channels, and 1, 2 or 3 spatial ones",
         {kernel.shape});
  }
  auto& [images, resolved, output] = geometry;
  kernel_layout = ImageLayout(kernel.shape, image_layout, kernel.rank() - 1, "kernel");
  images = ImageLayout(x.shape, image_layout, kernel.rank() - 1);
  if (kernel_layout.channels() != images.channels()) {
    fail("input {} has {} channels but kernel {} has {}",
         {x.shape, images.channels(), kernel.shape, kernel_layout.channels()});
  }
  window.kernel = kernel_layout.size();
  resolved = window.resolve(images.size());
  output = images.output_shape(resolved, images.channels());
  return {{x.dtype, output}};
}

void Dilate::eval(Engine& engine, Views inputs, Views outputs) const {
  with_job(engine, *this, inputs[1], [&](const Channelwise& job) {
    run_staged(engine, geometry.window, geometry.images.image(inputs[0]),
               geometry.images.image(outputs[0]), {},
               [&](const Window& part, const View& in, const View& out, Epilogue) {
                 job.run(engine, part, in, out, {});
               });
  });
}

void Dilate::vjp(Backward& back) const {
  for (const std::size_t i : {0U, 1U}) {
    if (!back.wants(i)) continue;
    back.give(i,
              back.b.apply(DilateGradient(*this, i), {back.input(0), back.input(1), back.grad()}));
  }
}

Types DilateGradient::resolve(Views inputs) {
  return {{dilate.resolve(inputs)[0].dtype, inputs[of].shape}};
}

void DilateGradient::eval(Engine& engine, Views inputs, Views outputs) const {
  const Geometry& geometry = dilate.geometry;
  const View x = geometry.images.image(inputs[0]);
  const View dy = geometry.images.image(inputs[2]);
  with_job(engine, dilate, inputs[1], [&](const Channelwise& job) {
    if (of == 0) {
      scatter_to_input(engine, job, geometry.window, dy, x, geometry.images.image(outputs[0]));
      return;
    }
    const View dw = dilate.kernel_layout.image(outputs[0]);
    const Staged total(engine, dw, true);
    fill(engine, total.view(), 0);
    scatter_to_kernel(engine, job, geometry.window, dy, x, total.view());
    total.store();
  });
}

void DilateGradient::vjp(Backward& back) const { back.refuse(); }

}  // namespace convkit::detail
