#include "primitives/resize.h"

#include <algorithm>

#include "primitives/backward.h"

namespace convkit::detail {
namespace {

struct ResizeGradient final : PrimitiveOf<ResizeGradient> {
  static constexpr char kName[] = "ResizeGradient";
  ResizeGradient(const Resampling& how, const Shape& shape) : how(how), shape(shape) {}

  [[nodiscard]] Types infer(Views inputs) const override { return {{inputs[0].dtype, shape}}; }
  void eval(Engine& engine, Views inputs, Views outputs) const override {
    resample_adjoint(engine, how, outputs[0], inputs[0]);
  }
  void vjp(Backward& back) const override { back.refuse(); }

  Resampling how;
  Shape shape;
};

}  // namespace

Types Resize::infer(Views inputs) const {
  const View& x = inputs.required(0);
  if (x.size() == 0 && element_count(shape) > 0) {
    fail("the input {} is empty, so it cannot be resized to {}", {x.shape, shape});
  }
  return {{x.dtype, shape}};
}

void Resize::eval(Engine& engine, Views inputs, Views outputs) const {
  resample(engine, how, outputs[0], inputs[0]);
}

void Resize::vjp(Backward& back) const {
  back.give(0, back.b.apply(ResizeGradient(how, back.shape()), {back.grad()}));
}

// It splits the channel axis, and moves each axis of the block behind its spatial axis.
Value depth_to_space(Builder& b, const Value& x, std::size_t channel_axis, std::size_t first_axis,
                     const Dims& block, DepthToSpaceMode mode) {
  const Shape& shape = x.shape();
  if (std::ranges::min(block) < 1) fail("blockSize must be at least 1, got {}", {block});
  const Index area = element_count(block);
  if (shape[channel_axis] % area != 0) {
    fail("the input {} has {} channels, which is no multiple of the {} elements of a block {}",
         {shape, shape[channel_axis], area, block});
  }

  const bool channel_leads = mode == DepthToSpaceMode::crd;
  const std::size_t block_axis = channel_axis + (channel_leads ? 1 : 0);
  Shape split;
  Dims order;
  Shape result = shape;
  result[channel_axis] /= area;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis != channel_axis || channel_leads) split.push_back(result[axis]);
    if (axis == channel_axis) {
      for (const Index size : block) split.push_back(size);
      if (!channel_leads) split.push_back(result[axis]);
    }
    const bool shifted = axis > channel_axis || (axis == channel_axis && !channel_leads);
    order.push_back(static_cast<Index>(axis + (shifted ? block.size() : 0)));
    if (axis < first_axis || axis - first_axis >= block.size()) continue;
    order.push_back(static_cast<Index>(block_axis + axis - first_axis));
    result[axis] = checked_mul(result[axis], block[axis - first_axis]);
  }
  return b.reshape(b.permute(b.reshape(x, split), order), result);
}

}  // namespace convkit::detail
