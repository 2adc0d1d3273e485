#include "primitives/softmax.h"

#include "math/reduce.h"
#include "primitives/backward.h"
#include "primitives/reach.h"

namespace convkit::detail {

Types Softmax::infer(Views inputs) const {
  const View& x = inputs.floating(0);
  resolve_axis(axis, x.rank());
  return {{x.dtype, x.shape}};
}

void Softmax::eval(Engine& engine, Views inputs, Views outputs) const {
  softmax_along(engine, outputs[0], inputs[0], resolve_axis(axis, inputs[0].rank()), log);
}

// dx = t - softmax * Σ t, where t is dy with the logarithm, and dy * y without it.
void Softmax::vjp(Backward& back) const {
  Builder& b = back.b;
  const Value& y = back.output();
  const Value terms = log ? back.grad() : b.map(ElementOp::mul, back.grad(), y);
  const Value total = b.reduce(Reduction::sum, terms, 1U << resolve_axis(axis, y.shape().size()));
  b.donate(terms);
  const MapStep steps[] = {
      {ElementOp::exp}, {ElementOp::mul, total}, {ElementOp::sub, terms, 0.0, true}};
  back.give(0, b.map_chain(y, std::span(steps).subspan(log ? 0 : 1), y.dtype()));
}

bool Softmax::reach(ReachFinder& rows) const { return rows.acts_on(rows.bit_of(axis)); }

}  // namespace convkit::detail
