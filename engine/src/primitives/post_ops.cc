#include "primitives/post_ops.h"

#include "primitives/backward.h"
#include "primitives/image_layout.h"

namespace convkit::detail {
namespace {

/// Reshapes the views of `steps` for `map_strip`, if the layouts of all of them allow it.
bool fit_strips(std::span<Step> steps, const Geometry& geometry) {
  for (Step& step : steps) {
    for (Term* term : {&step.b, &step.c}) {
      if (!term->is_view) continue;
      const View pixels = geometry.images.image(term->view.broadcast(geometry.output));
      const Index channels = pixels.shape.back();
      const std::optional<View> rows = pixels.reshaped({pixels.size() / channels, channels});
      if (!rows || (channels > 1 && rows->strides[1] != 1)) return false;
      term->view = rows->strides[0] == 0 ? rows->permuted({1}) : *rows;
    }
  }
  return true;
}

}  // namespace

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

bool with_epilogue(const Engine& engine, const PostOps& post_ops, const Geometry& geometry,
                   DType dtype, Views inputs, std::size_t first, FunctionRef<void(Epilogue)> use) {
  if (post_ops.empty()) {
    use({});
    return true;
  }
  bool fits = false;
  with_steps(post_ops, inputs, first, [&](std::span<Step> steps) {
    fits = fit_strips(steps, geometry);
    if (fits) use([&](const Strip& strip) { map_strip(engine, dtype, strip, steps); });
  });
  return fits;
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
