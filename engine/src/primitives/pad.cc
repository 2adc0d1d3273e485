#include "primitives/pad.h"

#include <algorithm>

#include "math/pad.h"
#include "primitives/backward.h"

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

}  // namespace convkit::detail
