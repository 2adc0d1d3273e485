#include "primitives/roi_align.h"

#include "primitives/backward.h"
#include "primitives/grid_sample.h"

namespace convkit::detail {
namespace {

/// Its inputs are the result's gradient, the boxes and their image numbers.
struct RoiAlignGradient final : PrimitiveOf<RoiAlignGradient> {
  static constexpr char kName[] = "RoiAlignGradient";
  RoiAlignGradient(const RoiAlign& forward, const Type& type) : forward(forward), type(type) {}

  [[nodiscard]] Types infer(Views /*inputs*/) const override { return {type}; }
  void eval(Engine& engine, Views inputs, Views outputs) const override {
    align_rois_gradient(engine, forward.sampling,
                        as_channels_first(outputs[0], forward.image_layout),
                        as_channels_first(inputs[0], forward.image_layout), inputs[1], inputs[2]);
  }
  void vjp(Backward& back) const override { back.refuse(); }

  RoiAlign forward;
  Type type;
};

}  // namespace

Types RoiAlign::infer(Views inputs) const {
  if (inputs.floating(0).rank() != 4)
    fail("input must be a batch of 2D images, got {}", {inputs[0].shape});
  const View x = as_channels_first(inputs[0], image_layout);
  const Shape& boxes = inputs.floating(1, "boxes").shape;
  const View& images = inputs.required(2, "image numbers");
  if (x.shape[2] == 0 || x.shape[3] == 0) fail("input has no pixels to sample");
  if (part(boxes, 1) != Shape{4}) fail("boxes must be [R, 4], got {}", {boxes});
  if (is_float(images.dtype) || images.shape != Shape{boxes[0]}) {
    fail("expected {} integer image numbers, got {} {}", {boxes[0], images.dtype, images.shape});
  }
  if (size.size() != 2 || size[0] < 1 || size[1] < 1) {
    fail("the result's size must be two numbers above 0, got {}", {size});
  }
  if (sampling.sampling_ratio < 0 || sampling.sampling_ratio > kMaxSamplingRatio) {
    fail("the sampling ratio must be from 0 to {}, got {}",
         {kMaxSamplingRatio, sampling.sampling_ratio});
  }
  return {{x.dtype, images_shape(boxes[0], x.shape[1], size, image_layout)}};
}

void RoiAlign::eval(Engine& engine, Views inputs, Views outputs) const {
  align_rois(engine, sampling, as_channels_first(outputs[0], image_layout),
             as_channels_first(inputs[0], image_layout), inputs[1], inputs[2]);
}

void RoiAlign::vjp(Backward& back) const {
  if (!back.wants(0)) return;
  if (sampling.max) back.refuse();
  back.give(0, back.b.apply(RoiAlignGradient(*this, *back.type(0)),
                            {back.grad(), back.input(1), back.input(2)}));
}

}  // namespace convkit::detail
