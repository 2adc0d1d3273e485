#include "primitives/dropout.h"

#include <cmath>

#include "core/copy.h"
#include "math/map.h"
#include "math/random.h"
#include "math/staging_buffer.h"
#include "primitives/backward.h"

namespace convkit::detail {
namespace {

double scale_for(double p) { return p == 1 ? 0 : 1 / (1 - p); }

}  // namespace

Types Dropout::infer(Views inputs) const {
  const View& x = inputs.floating(0);
  if (std::isnan(p) || p < 0 || p > 1) fail("p must be from 0 to 1, got {}", {p});
  return {{x.dtype, x.shape}, {DType::boolean, x.shape}};
}

void Dropout::eval(Engine& engine, Views inputs, Views outputs) const {
  const View& mask = outputs[1];
  if (mask.size() == 0) return;
  const auto offset = inputs.has(1) ? *reinterpret_cast<const std::uint64_t*>(inputs[1].data) : 0;
  const StagingBuffer drawn(engine, StagingBuffer::Use::write, mask, mask.dtype, {mask.size()},
                            StagingBuffer::Strides::adjacent_last);
  draw_survivors(engine, drawn.view(), seed + offset, p);
  drawn.commit();
  const Step steps[] = {{ElementOp::mul, mask}, {ElementOp::mul, scale_for(p)}};
  map(engine, outputs[0], inputs[0], steps);
}

void Dropout::vjp(Backward& back) const {
  if (!back.grad()) return;
  const MapStep steps[] = {{ElementOp::mul, back.output(1)}, {ElementOp::mul, scale_for(p)}};
  back.b.donate(back.grad());
  back.give(0, back.b.map_chain(back.grad(), steps, back.dtype()));
}

}  // namespace convkit::detail
