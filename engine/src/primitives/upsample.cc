#include "primitives/upsample.h"

#include "core/copy.h"
#include "primitives/backward.h"
#include "primitives/pool.h"

namespace convkit::detail {

Types Upsample::resolve(Views inputs) {
  const View& x = inputs.floating(0);
  if (scale.empty() || scale.size() > kAxes) {
    fail("scale {} must have one factor for each of 1, 2 or 3 spatial axes", {scale});
  }
  for (const Index factor : scale) {
    if (factor < 1 || factor > kMaxExtent) {
      fail("scale must be from 1 to {}, got {}", {kMaxExtent, factor});
    }
  }
  auto& [images, window, output] = geometry;
  images = ImageLayout(x.shape, image_layout, scale.size());
  // Each input spreads over a block of outputs, as in a transposed window.
  window = WindowSpec{.kernel = scale, .stride = scale, .transposed = true}.resolve(images.size());
  output = images.output_shape(window, images.channels());
  return {{x.dtype, output}};
}

void Upsample::eval(Engine& engine, Views inputs, Views outputs) const {
  View blocks = geometry.images.image(outputs[0]);
  for (std::size_t i = kAxes; i > 0; --i) blocks = blocks.split(i, geometry.window.axes[i - 1].in);
  const View pixels = geometry.images.image(inputs[0]).permuted({0, 1, -1, 2, -1, 3, -1, 4});
  copy(engine, blocks, pixels.broadcast(blocks.shape));
}

Value Upsample::gradient(Builder& b, const Value& dy) const {
  return b.apply(Pool({Pooling::Kind::sum}, image_layout, {.kernel = scale, .stride = scale}),
                 {dy});
}

void Upsample::vjp(Backward& back) const { back.give(0, gradient(back.b, back.grad())); }

}  // namespace convkit::detail
