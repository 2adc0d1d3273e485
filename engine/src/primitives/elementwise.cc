// The gradients are in elementwise_gradient.cc.
#include "primitives/elementwise.h"

#include <algorithm>
#include "primitives/reach.h"

namespace convkit::detail {

using Op = ElementOp;

Elementwise::Elementwise(const Operand& start, std::span<const MapStep> chain, DType dtype,
                         Values& inputs)
    : first(start.number()), dtype(dtype) {
  inputs.push_back(start.tensor());
  for (const MapStep& step : chain) steps.append(step, inputs);
}

Types Elementwise::infer(Views inputs) const {
  return {{dtype, steps.broadcast(inputs.has(0) ? inputs[0].shape : Shape(), inputs, 1)}};
}

void Elementwise::eval(Engine& engine, Views inputs, Views outputs) const {
  with_steps(steps, inputs, 1, [&](std::span<Step> chain) {
    map(engine, outputs[0], inputs.has(0) ? Term(inputs[0]) : Term(first), chain);
  });
}

DType result_type(Op op, const Operand& a, const Operand& b, const Operand& c) {
  if (traits_of(op).gives_bool) return DType::boolean;
  for (const Operand* operand : {&a, &b, &c}) {
    if (operand->tensor() && (operand != &a || op != Op::where)) return operand->tensor().dtype();
  }
  return DType::float32;
}

Value Builder::map_chain(const Operand& first, std::span<const MapStep> steps, DType dtype) {
  Values inputs;
  const Elementwise chain(first, steps, dtype, inputs);
  return apply(chain, inputs);
}

Value Builder::map(Op op, const Operand& a, const Operand& b, const Operand& c) {
  const DType dtype = result_type(op, a, b, c);
  Operand first = a;
  MapStep step = {op, b, c};
  // Constant float scalars become numbers in the step, which is how passes recognise them.
  const auto is_number = [&](const Value& x, const Value& other) {
    return x && other && is_constant(x) && x.size() == 1 && is_float(x.dtype()) &&
           x.dtype() == other.dtype() && x.shape().size() <= other.shape().size();
  };
  if (b.tensor() && op != Op::where && (a.is_number() || is_number(a.tensor(), b.tensor()))) {
    std::swap(first, step.b);
    step.swapped = op != Op::add && op != Op::mul && op != Op::mul_add;
  }
  for (Operand* operand : {&step.b, &step.c}) {
    if (is_number(operand->tensor(), first.tensor())) *operand = reals(operand->tensor())[0];
  }
  return map_chain(first, {&step, 1}, dtype);
}

Value Builder::map(Op op, const Value& a) { return map(op, a, 0.0, 0.0); }

Value Builder::map(Op op, const Value& a, const Value& b) { return map(op, a, b, 0.0); }

Value Builder::map(Op op, const Value& a, double b) { return map(op, a, b, 0.0); }

Value Builder::map(Op op, double a, const Value& b) { return map(op, Operand(a), Operand(b)); }

Value Builder::map(Op op, const Value& a, const Value& b, const Value& c) {
  return map(op, Operand(a), Operand(b), Operand(c));
}

Value Builder::map(Op op, const Value& a, const Value& b, double c) {
  return map(op, Operand(a), Operand(b), Operand(c));
}

Value Builder::map(Op op, const Value& a, double b, double c) {
  return map(op, Operand(a), Operand(b), Operand(c));
}

bool Elementwise::reach(ReachFinder& rows) const {
  rows.note(first, steps);
  return rows.broadcasts();
}

}  // namespace convkit::detail
