#include "primitives/pool.h"

#include <cmath>

#include "primitives/backward.h"
#include "primitives/checks.h"
#include "window/pool_indices.h"

namespace convkit::detail {

Types Pool::infer(Views inputs) const {
  const View& x = inputs.floating(0);
  window.check();
  if (!std::isfinite(pooling.p) || pooling.p <= 0) {
    fail("p must be finite and above 0, got {}", {pooling.p});
  }
  auto& [images, resolved, output] = geometry;
  images = ImageLayout(x.shape, image_layout, window.kernel.size());
  resolved = window.resolve(images.size());
  output = images.output_shape(resolved, images.channels());
  return {{x.dtype, output}};
}

void Pool::eval(Engine& engine, Views inputs, Views outputs) const {
  pool(engine, pooling, geometry.window, geometry.images.image(inputs[0]),
       geometry.images.image(outputs[0]));
}

void Pool::vjp(Backward& back) const {
  PoolGradient gradient(*this);
  gradient.pool.pooling.algorithm = Algorithm::automatic;
  back.give(0, back.b.apply(gradient, {back.input(0), back.grad()}));
}

Types PoolGradient::infer(Views inputs) const {
  const Type forward = pool.infer(inputs)[0];
  check_gradient(inputs.required(1, "gradOutput"), forward.shape, inputs[0]);
  return {{forward.dtype, inputs[0].shape}};
}

void PoolGradient::eval(Engine& engine, Views inputs, Views outputs) const {
  const ImageLayout& images = pool.geometry.images;
  pool_backward(engine, pool.pooling, pool.geometry.window, images.image(inputs[1]),
                images.image(inputs[0]), images.image(outputs[0]));
}

void PoolGradient::vjp(Backward& back) const { back.refuse(); }

Types PoolIndices::infer(Views inputs) const {
  return {{DType::int64, pool.infer(inputs)[0].shape}};
}

void PoolIndices::eval(Engine& engine, Views inputs, Views outputs) const {
  if (outputs[0].size() == 0) return;
  const ImageLayout& images = pool.geometry.images;
  pool_indices(engine, pool.geometry.window, column_major, images.image(inputs[0]),
               images.image(outputs[0]));
}

void PoolIndices::vjp(Backward& back) const { back.refuse(); }

}  // namespace convkit::detail
