#include "primitives/unfold.h"

#include "primitives/backward.h"
#include "window/columns.h"

namespace convkit::detail {

Types Unfold::resolve(Views inputs) {
  const View& x = inputs.floating(0);
  window.check();
  auto& [images, resolved, output] = geometry;
  images = ImageLayout(x.shape, image_layout, window.kernel.size());
  resolved = window.resolve(images.size());
  const Dims pixels = images.output_size(resolved);
  output = images.shape_for(
      images.channels_first() ? joined(window.kernel, pixels) : joined(pixels, window.kernel),
      images.channels());
  return {{x.dtype, output}};
}

void Unfold::eval(Engine& engine, Views inputs, Views outputs) const {
  unfold_images(engine, geometry.window, geometry.images.image(inputs[0]),
                geometry.images.columns(outputs[0]));
}

void Unfold::vjp(Backward& back) const {
  back.give(0, back.b.apply(Fold(image_layout, window, geometry.images.size()), {back.grad()}));
}

Types Fold::resolve(Views inputs) {
  const View& columns = inputs.floating(0, "columns");
  const std::size_t axes = size.size();
  if (axes == 0 || axes > kAxes) {
    fail("size {} must have one entry for each of 1, 2 or 3 spatial axes", {size});
  }
  auto& [images, resolved, output] = geometry;
  images = ImageLayout(columns.shape, image_layout, axes, "columns", axes);
  const Dims front = part(images.size(), 0, axes);
  const Dims back = part(images.size(), axes);
  window.kernel = images.channels_first() ? front : back;
  resolved = window.resolve(size);
  const Dims& pixels = images.channels_first() ? back : front;
  if (images.output_size(resolved) != pixels) {
    fail("columns {} hold {} windows, but size {} gives {}",
         {columns.shape, pixels, size, images.output_size(resolved)});
  }
  output = images.shape_for(size, images.channels());
  return {{columns.dtype, output}};
}

void Fold::eval(Engine& engine, Views inputs, Views outputs) const {
  fold_images(engine, geometry.window.adjoint(), geometry.images.columns(inputs[0]),
              geometry.images.image(outputs[0]));
}

void Fold::vjp(Backward& back) const {
  back.give(0, back.b.apply(Unfold(image_layout, window), {back.grad()}));
}

}  // namespace convkit::detail
