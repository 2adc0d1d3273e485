#include "primitives/pool.h"

#include <algorithm>
#include <cmath>

#include "primitives/backward.h"
#include "primitives/checks.h"
#include "primitives/reach.h"
#include "window/pool_indices.h"

namespace convkit::detail {

Types Pool::resolve(Views inputs) {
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

Types PoolGradient::resolve(Views inputs) {
  const Type forward = pool.resolve(inputs)[0];
  check_gradient(inputs.required(1, "gradOutput"), forward.shape, inputs[0]);
  return {{forward.dtype, inputs[0].shape}};
}

void PoolGradient::eval(Engine& engine, Views inputs, Views outputs) const {
  const ImageLayout& images = pool.geometry.images;
  pool_backward(engine, pool.pooling, pool.geometry.window, images.image(inputs[1]),
                images.image(inputs[0]), images.image(outputs[0]));
}

void PoolGradient::vjp(Backward& back) const { back.refuse(); }

Types PoolIndices::resolve(Views inputs) { return {{DType::int64, pool.resolve(inputs)[0].shape}}; }

void PoolIndices::eval(Engine& engine, Views inputs, Views outputs) const {
  if (outputs[0].size() == 0) return;
  const ImageLayout& images = pool.geometry.images;
  pool_indices(engine, pool.geometry.window, column_major, images.image(inputs[0]),
               images.image(outputs[0]));
}

void PoolIndices::vjp(Backward& back) const { back.refuse(); }

bool Pool::reach(ReachFinder& rows) const { return rows.slides(geometry); }

// The last window may reach beyond the padding, and an average must not count that part.
void Pool::narrow(const Band& band, Views inputs, Views outputs) {
  const PerAxis& after = window.padding.after();
  const std::size_t place = window_axis(geometry, band.reach.axis);
  Index most_after = kEndless;
  if (place != kAxes && window.padding.rule() == Padding::valid) {
    const std::size_t entry = after.uniform() ? 0 : place + window.kernel.size() - kAxes;
    most_after = after.values().empty() ? 0 : after.values()[entry];
  }
  narrow_window(geometry, band, inputs, outputs, most_after);
}

void Pool::eval_band(Engine& engine, const Band& band, Views inputs, Views outputs) {
  narrow(band, inputs, outputs);
  eval(engine, inputs, outputs);
}

QuantizedRule Pool::quantized() const {
  // A window that holds only padding has no element to give.
  const bool has_elements = std::ranges::all_of(geometry.window.axes, [](const Axis& axis) {
    return axis.dilation == 1 && std::max(axis.before, axis.after) < axis.kernel;
  });
  return pooling.kind == Pooling::Kind::max && has_elements ? QuantizedRule::compares
                                                            : QuantizedRule::computes;
}

}  // namespace convkit::detail
