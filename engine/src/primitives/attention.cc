#include "primitives/attention.h"

#include "primitives/backward.h"

namespace convkit::detail {

Types Attention::infer(Views /*inputs*/) const { return {{DType::float32, result}}; }

void Attention::eval(Engine& engine, Views inputs, Views outputs) const {
  attend(engine, rule, outputs[0], inputs[0], inputs[1], inputs[2],
         inputs.has(3) ? inputs[3].broadcast(scores) : View());
}

void Attention::vjp(Backward& back) const { back.refuse(); }

double Attention::flops(Views inputs, const Shape& shape) const {
  return 2 * static_cast<double>(element_count(scores)) *
         static_cast<double>(inputs[0].shape.back() + shape.back());
}

}  // namespace convkit::detail
