#include "primitives/pad.h"

#include <algorithm>

#include "math/pad.h"
#include "primitives/backward.h"
#include "primitives/reach.h"

namespace convkit::detail {
namespace {

struct PadGradient final : PrimitiveOf<PadGradient> {
  static constexpr char kName[] = "PadGradient";
  PadGradient(const Pad& pad, const Shape& shape) : pad(pad), shape(shape) {}

  [[nodiscard]] Types infer(Views inputs) const override { return {{inputs[0].dtype, shape}}; }
  void eval(Engine& engine, Views inputs, Views outputs) const override {
    pad_adjoint(engine, outputs[0], inputs[0], pad.before, pad.mode);
  }
  void vjp(Backward& back) const override { back.refuse(); }

  Pad pad;
  Shape shape;
};

}  // namespace

Types Pad::infer(Views inputs) const {
  const View& x = inputs.required(0);
  if (inputs.has(1) && inputs[1].size() != 1) fail("the value {} is no scalar", {inputs[1].shape});
  Shape shape = x.shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Index size = shape[axis];
    const bool too_short = before[axis] < -size || after[axis] < -size;
    const Index left =
        too_short ? -1 : size + std::min<Index>(before[axis], 0) + std::min<Index>(after[axis], 0);
    const Index added =
        checked_add(std::max<Index>(before[axis], 0), std::max<Index>(after[axis], 0));
    if (left < 0 || (left == 0 && added > 0 && mode != PadMode::constant)) {
      fail("padding [{}, {}] leaves {} of axis {} of the input {}",
           {before[axis], after[axis], left < 0 ? "less than nothing" : "nothing to repeat", axis,
            x.shape});
    }
    shape[axis] = checked_add(left, added);
  }
  return {{x.dtype, shape}};
}

void Pad::eval(Engine& engine, Views inputs, Views outputs) const {
  pad_into(engine, outputs[0], inputs[0], before, mode,
           inputs.has(1) ? Term(inputs[1]) : Term(value));
}

void Pad::vjp(Backward& back) const {
  back.give(0, back.b.apply(PadGradient(*this, back.shape()), {back.grad()}));
}

bool Pad::reach(ReachFinder& rows) const {
  if (!rows.first_alone()) return false;
  rows.reach.numbers.push_back(value);
  rows.reach.kind = Reach::Kind::pad;
  const Index ahead = before[rows.from];
  const Index behind = after[rows.from];
  rows.reach.low = rows.reach.high = -ahead;
  if (mode == PadMode::constant) return true;
  const bool mirrors = mode == PadMode::reflect;
  rows.reach.head = mirrors && ahead > 0 ? ahead + 1 + std::max<Index>(-behind, 0) : 1;
  rows.reach.tail = mirrors ? std::max<Index>(behind, 0) + 2 : 1;
  return mode != PadMode::circular || (ahead <= 0 && behind <= 0);
}

void Pad::eval_band(Engine& engine, const Band& band, Views inputs, Views outputs) {
  const View& y = outputs[0];
  const std::size_t axis = band.reach.axis;
  const Term fill = inputs.has(1) ? Term(inputs[1]) : Term(value);
  if (mode == PadMode::constant) {
    before[axis] = band.first_input - band.first_output - band.reach.low;
    return pad_into(engine, y, inputs[0], before, mode, fill);
  }
  before[axis] = 0;
  const Index cropped = std::max<Index>(band.reach.low, 0);
  const Index kept = std::min(band.inputs, band.outputs + band.reach.low) - cropped;
  for (Index done = 0, count = 0; done < y.shape[axis]; done += count) {
    const Index row = band.first_output + done + band.reach.low - cropped;
    count = row < 0 ? 1 : std::clamp<Index>(kept - row, 1, y.shape[axis] - done);
    const Index source = cropped + padded_source(row, kept, mode) - band.first_input;
    pad_into(engine, y.sliced(axis, done, count), inputs[0].sliced(axis, source, count), before,
             mode, fill);
  }
}

}  // namespace convkit::detail
