#include "primitives/gather.h"

#include "core/copy.h"
#include "math/indexing.h"
#include "primitives/backward.h"

namespace convkit::detail {
namespace {

struct GatherGradient final : PrimitiveOf<GatherGradient> {
  static constexpr char kName[] = "GatherGradient";
  GatherGradient(std::size_t axis, const Shape& shape) : axis(axis), shape(shape) {}

  [[nodiscard]] Types infer(Views inputs) const override { return {{inputs[0].dtype, shape}}; }
  void eval(Engine& engine, Views inputs, Views outputs) const override {
    fill(engine, outputs[0], 0);
    scatter(engine, {Indexing::Kind::slices, axis}, ScatterReduction::add, outputs[0], inputs[1],
            inputs[0]);
  }
  void vjp(Backward& back) const override { back.refuse(); }

  std::size_t axis;
  Shape shape;
};

}  // namespace

Types Gather::infer(Views inputs) const {
  Type type = {inputs[0].dtype, inputs[0].shape};
  type.shape[axis] = inputs[1].size();
  return {type};
}

void Gather::eval(Engine& engine, Views inputs, Views outputs) const {
  gather(engine, {Indexing::Kind::slices, axis}, outputs[0], inputs[0], inputs[1]);
}

void Gather::vjp(Backward& back) const {
  if (!back.wants(0)) return;
  back.give(0, back.b.apply(GatherGradient(axis, back.shape()), {back.grad(), back.input(1)}));
}

}  // namespace convkit::detail
