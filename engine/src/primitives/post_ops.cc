#include "primitives/post_ops.h"

#include "primitives/backward.h"

namespace convkit::detail {

void PostOps::append(const MapStep& step, Values& inputs) {
  if (size_ == kMaxSteps) fail(ErrorCode::internal, "a chain has too many steps");
  inputs.push_back(step.b.tensor());
  inputs.push_back(step.c.tensor());
  entries_[size_++] = {step.op, step.swapped, step.b.number(), step.c.number()};
}

MapStep PostOps::step(std::size_t index, Inputs inputs) const {
  const Entry& entry = entries_[index];
  const auto operand = [](const Value& value, double number) {
    return value ? Operand(value) : Operand(number);
  };
  return {entry.op, operand(inputs[2 * index], entry.b), operand(inputs[2 * index + 1], entry.c),
          entry.swapped};
}

Shape PostOps::broadcast(Shape shape, Views inputs, std::size_t first) const {
  for (std::size_t i = first; i < first + 2 * size_; ++i) {
    if (inputs.has(i) && inputs[i].shape != shape) shape = broadcast_shapes(shape, inputs[i].shape);
  }
  return shape;
}

void with_steps(const PostOps& post_ops, Views inputs, std::size_t first,
                FunctionRef<void(std::span<Step>)> use) {
  const auto term = [&](std::size_t index, double number) {
    return inputs.has(index) ? Term(inputs[index]) : Term(number);
  };
  const auto step = [&](std::size_t i) -> Step {
    const PostOps::Entry& entry = post_ops[i];
    return {entry.op, term(first + 2 * i, entry.b), term(first + 2 * i + 1, entry.c),
            entry.swapped};
  };
  // Clearing the whole array would take a tenth of the time of a small call.
  if (post_ops.size() == 1) {
    Step only = step(0);
    return use({&only, 1});
  }
  std::array<Step, kMaxSteps> steps;
  for (std::size_t i = 0; i < post_ops.size(); ++i) steps[i] = step(i);
  use({steps.data(), post_ops.size()});
}

Value unclamped_gradient(Backward& back, const Clamp& clamp) {
  if (clamp == Clamp{}) return back.grad();
  const Value& y = back.output();
  const MapStep steps[] = {{ElementOp::gate_above, y, clamp.low},
                           {ElementOp::gate_below, y, clamp.high}};
  const std::size_t first = clamp.low == Clamp{}.low ? 1 : 0;
  const std::size_t end = clamp.high == Clamp{}.high ? 1 : 2;
  back.b.donate(back.grad());
  return back.b.map_chain(back.grad(), std::span(steps).subspan(first, end - first), y.dtype());
}

}  // namespace convkit::detail
