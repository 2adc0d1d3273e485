// ONNX's operators that pad, resize or rearrange images.
#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "graph/operators/definition.h"
#include "math/resample.h"

namespace convkit::detail::graph {
namespace {

Id pad(Call& call) {
  Value value = call.b.from(Kind::pad, call[0]);
  value.mode = static_cast<int>(call.integer("mode"));
  for (const double filling : call.reals("value", 2)) value.numbers[0] = filling;
  const std::vector<Index> pads = call.integers("pads", 1);
  const Dims axes = resolve_axes(call.integers("axes", 3), call.rank());
  expect_count("pads", pads.size(), 2 * axes.size());
  value.dims = repeated(call.rank(), 0);
  bool changes = false;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const auto axis = static_cast<std::size_t>(axes[i]);
    const Index before = pads[i];
    const Index after = pads[axes.size() + i];
    const Index kept = checked_add(checked_add(value.shape[axis], std::min<Index>(before, 0)),
                                   std::min<Index>(after, 0));
    value.shape[axis] = checked_add(checked_add(value.shape[axis], before), after);
    if (kept < 0 || (kept == 0 && value.shape[axis] > 0 && value.mode != 0)) {
      fail("cannot pad axis {} of {} by {} and {}", {axis, call.shape(), before, after});
    }
    value.dims[axis] = before;
    changes = changes || before != 0 || after != 0;
  }
  return changes ? call.b.add(std::move(value)) : call[0];
}

/// The one scale that `keep_aspect_ratio_policy` gives every axis, or 0 to stretch.
double common_scale(const Call& call, const Dims& axes, const std::vector<Index>& sizes) {
  enum : std::uint8_t { kStretch, kNotLarger };
  const Index policy = call.integer("keep_aspect_ratio_policy");
  double common = 0;
  for (std::size_t i = 0; i < sizes.size() && policy != kStretch; ++i) {
    const double scale = static_cast<double>(sizes[i]) /
                         static_cast<double>(call.shape()[static_cast<std::size_t>(axes[i])]);
    if (i == 0 || (scale < common) == (policy == kNotLarger)) common = scale;
  }
  return common;
}

Resampling resampling_of(const Call& call) {
  using R = Resampling;
  return {.filter = static_cast<R::Filter>(call.integer("mode")),
          .transform = static_cast<R::Transform>(call.integer("coordinate_transformation_mode")),
          .rounding = static_cast<R::Rounding>(call.integer("nearest_mode")),
          .cubic_a = call.real("cubic_coeff_a", -0.75),
          .exclude_outside = call.integer("exclude_outside") != 0,
          .antialias = call.integer("antialias") != 0,
          .extrapolation = call.real("extrapolation_value", 0)};
}

/// Also Upsample, which is Resize as opset 10 has it.
Id resize(Call& call) {
  const bool old = call.variant<bool>() || call.file.opset < 11;
  Resampling how = resampling_of(call);
  const Dims axes = resolve_axes(call.integers("axes"), call.rank());
  const std::vector<double> scales = call.reals("scales", old ? 1 : 2);
  const std::vector<Index> sizes = call.integers("sizes", 3);
  if (!scales.empty() && !sizes.empty()) fail("it has both scales and sizes");
  expect_count(sizes.empty() ? "scales" : "sizes", scales.size() + sizes.size(), axes.size());
  if (old) {
    const bool shrinks = std::ranges::any_of(scales, [](double scale) { return scale < 1; });
    how.transform = Resampling::Transform::asymmetric;
    how.rounding = shrinks ? Resampling::Rounding::ceil : Resampling::Rounding::floor;
  }
  std::vector<double> region;
  if (how.transform == Resampling::Transform::tf_crop_and_resize) {
    region = call.reals("roi", 1);
    expect_count("roi", region.size(), 2 * axes.size());
  }

  Value value = call.b.from(Kind::resample, call[0]);
  const double common = common_scale(call, axes, sizes);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    Index& size = value.shape[static_cast<std::size_t>(axes[i])];
    Resampling::Axis& axis = how.axes[static_cast<std::size_t>(axes[i])];
    axis.scale = sizes.empty() ? scales[i] : common;
    if (!region.empty()) axis = {axis.scale, region[i], region[axes.size() + i]};
    // The product is rounded as a float, so that a scale of 0.7f takes 10 to 7.
    double wanted = static_cast<float>(static_cast<double>(size) * axis.scale);
    if (axis.scale == std::floor(axis.scale)) wanted = static_cast<double>(size) * axis.scale;
    if (!sizes.empty()) wanted = common != 0 ? wanted + 0.5 : static_cast<double>(sizes[i]);
    const bool valid = wanted >= 0 && wanted <= kMaxExtent && (size > 0 || wanted < 1) &&
                       (axis.scale > 0 || !sizes.empty()) && std::isfinite(axis.start + axis.end);
    if (!valid) fail("cannot resize axis {} of {} to {}", {axes[i], call.shape(), wanted});
    size = static_cast<Index>(wanted);
  }
  value.resampling = std::make_shared<const Resampling>(how);
  return call.b.add(std::move(value));
}

Id depth_to_space(Call& call) {
  Builder& b = call.b;
  const Index block = call.integer("blocksize");
  const Shape& x = call.shape();
  if (x.size() != 4 || block < 1 || block > kMaxExtent) {
    fail("input {} does not suit blocks of {}", {x, block});
  }
  const auto rearranged = [&](const Shape& parts, const Dims& axes, const Shape& result) {
    return b.reshape(b.permute(b.reshape(call[0], parts), axes), result);
  };
  if (call.variant<bool>()) {
    return rearranged({x[0], x[1], x[2] / block, block, x[3] / block, block}, {0, 3, 5, 1, 2, 4},
                      {x[0], checked_mul(x[1], block * block), x[2] / block, x[3] / block});
  }
  const Index depth = x[1] / (block * block);
  const Shape result = {x[0], depth, checked_mul(x[2], block), checked_mul(x[3], block)};
  if (call.integer("mode") == 0) {
    return rearranged({x[0], block, block, depth, x[2], x[3]}, {0, 3, 4, 1, 5, 2}, result);
  }
  return rearranged({x[0], depth, block, block, x[2], x[3]}, {0, 1, 4, 2, 5, 3}, result);
}

constexpr auto kOperators = std::to_array<OperatorDefinition>({
    {"Pad", "tKKK", "pads:I value:f mode:constant|reflect|edge|wrap", pad},
    {"Resize", "tKKK",
     "mode:nearest|linear|cubic coordinate_transformation_mode:half_pixel|half_pixel_symmetric|"
     "pytorch_half_pixel|align_corners|asymmetric|tf_half_pixel_for_nn|tf_crop_and_resize "
     "nearest_mode:round_prefer_floor|round_prefer_ceil|floor|ceil cubic_coeff_a:f "
     "exclude_outside:b antialias:b extrapolation_value:f axes:I "
     "keep_aspect_ratio_policy:stretch|not_larger|not_smaller",
     resize, 0},
    {"Upsample", "tK", "mode:nearest|linear scales:F", resize, 1},
    {"DepthToSpace", "t", "blocksize:i! mode:DCR|CRD", depth_to_space, 0},
    {"SpaceToDepth", "t", "blocksize:i!", depth_to_space, 1},
});

}  // namespace

std::span<const OperatorDefinition> spatial_operators() { return kOperators; }

}  // namespace convkit::detail::graph
