#include "primitives/resize.h"

#include <algorithm>
#include <cmath>

#include "primitives/backward.h"
#include "primitives/reach.h"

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

namespace {

/// Sets the ratio that a resize's scale stands for, and returns whether it is exact.
bool set_scale(ReachFinder& rows, double scale) {
  constexpr int kLargestDenominator = 1000;
  for (int in = 1; in <= kLargestDenominator; ++in) {
    const double out = std::round(in * scale);
    if (std::abs(out - in * scale) > 1e-7 * out) continue;
    rows.set_ratio(in, static_cast<Index>(out));
    return out == in * scale;
  }
  return false;
}

}  // namespace

bool Resize::reach(ReachFinder& rows) const {
  using Transform = Resampling::Transform;
  using Rounding = Resampling::Rounding;
  const Index inputs = rows.input()[rows.from];
  const Index outputs = rows.shape[rows.from];
  const double scale = how.axes[rows.from].scale;
  if (how.transform == Transform::tf_crop_and_resize) return false;
  if (inputs == outputs && (scale == 0 || scale == 1 || rows.input() == rows.shape)) return true;
  const Index corners = how.transform == Transform::align_corners ? 1 : 0;
  if (inputs == corners || outputs == 1) return false;
  rows.reach.kind = Reach::Kind::resize;
  rows.reach.head = rows.reach.tail = 1;
  rows.set_ratio(inputs - corners, outputs - corners);
  bool is_exact = corners == 1 ? !how.antialias : scale == 0 || set_scale(rows, scale);
  const Index in = rows.reach.in;
  const Index out = rows.reach.out;
  if (how.transform == Transform::half_pixel_symmetric && inputs * out != outputs * in) {
    is_exact = false;
  }

  // Row `o` stands at `(o * in + twice / 2) / out` in the input.
  Index twice = in - out;
  if (corners == 1 || how.transform == Transform::asymmetric) twice = 0;
  if (how.transform == Transform::tf_half_pixel_for_nn) twice = in;
  if (how.filter != Resampling::Filter::nearest) {
    const Index radius = (how.filter == Resampling::Filter::linear ? 1 : 2) *
                         (how.antialias ? std::max(in, out) : out);
    rows.reach.low = floor_div(twice, 2) - radius + out;
    rows.reach.high = ceil_div(twice, 2) + radius - 1;
  } else {
    if (how.rounding == Rounding::round_prefer_floor) twice -= out;
    if (how.rounding == Rounding::round_prefer_ceil) twice += out;
    const bool rounds_up = how.rounding == Rounding::round_prefer_floor ||
                           how.rounding == Rounding::ceil ||
                           (how.rounding == Rounding::ceil_if_shrinking && inputs > outputs);
    rows.reach.low = rows.reach.high =
        rounds_up ? ceil_div(twice, 2) + out - 1 : floor_div(twice, 2);
  }
  const Index margin = is_exact ? 0 : 2 * (in + out);
  rows.reach.low -= margin;
  rows.reach.high += margin;
  return true;
}

// Far into a stream it counts from a later period, so that positions stay exact in float32.
void Resize::eval_band(Engine& engine, const Band& band, Views inputs, Views outputs) {
  if (band.reach.kind != Reach::Kind::resize) return eval(engine, inputs, outputs);
  const Index block = std::max<Index>((1 << 22) / std::max(band.reach.in, band.reach.out), 1);
  const Index skipped = std::max<Index>(band.first_output / band.reach.out / block - 1, 0) * block;
  const auto whole = [&](Index length, Index rate) {
    return band.inputs == kEndless ? 1024 * block * rate : length - skipped * rate;
  };
  how.band = {band.reach.axis, whole(band.inputs, band.reach.in),
              whole(band.outputs, band.reach.out), band.first_input - skipped * band.reach.in,
              band.first_output - skipped * band.reach.out};
  eval(engine, inputs, outputs);
}

QuantizedRule Resize::quantized() const {
  const bool selects = how.filter == Resampling::Filter::nearest &&
                       how.transform != Resampling::Transform::tf_crop_and_resize;
  return selects ? QuantizedRule::selects : QuantizedRule::computes;
}

}  // namespace convkit::detail
