// ONNX's operators that pad, resize or rearrange images.
#include <algorithm>
#include <cmath>

#include "onnx/operators/definition.h"
#include "primitives/pad.h"
#include "primitives/resize.h"
#include "window/window.h"

namespace convkit::detail::onnx {
namespace {

Value pad(Call& call) {
  const std::vector<Index> pads = call.integers("pads", 1);
  const std::vector<Index> given = call.integers("axes", 3);
  // Axes that are left out mean all of them, but an empty list means none.
  const Dims axes = call[3] && given.empty() ? Dims() : resolve_axes(given, call.rank());
  expect_count("pads", pads.size(), 2 * axes.size());
  const Dims none = repeated(call.rank(), 0);
  Pad padding(none, none, static_cast<PadMode>(call.integer("mode")));
  for (const double filling : call.reals("value", 2)) padding.value = filling;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    padding.before[static_cast<std::size_t>(axes[i])] = pads[i];
    padding.after[static_cast<std::size_t>(axes[i])] = pads[axes.size() + i];
  }
  const bool changes = padding.before != none || padding.after != none;
  if (!changes && !call.b.keeps_crops && !call.b.keeps_views) return call[0];
  const bool loses_digits =
      call.dtype() == DType::int64 && std::abs(padding.value) >= 0x1p53 && call[2];
  return loses_digits ? call.b.apply(padding, {call[0], call[2]})
                      : call.b.apply(padding, {call[0]});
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
Value resize(Call& call) {
  const bool old = call.node.origin.op == "Upsample" || call.version() < 11;
  Resampling how = resampling_of(call);
  const Dims axes = resolve_axes(call.integers("axes"), call.rank());
  const std::vector<double> scales = call.reals("scales", old ? 1 : 2);
  const std::vector<Index> sizes = call.integers("sizes", 3);
  if (!scales.empty() && !sizes.empty()) fail("it has both scales and sizes");
  expect_count(sizes.empty() ? "scales" : "sizes", scales.size() + sizes.size(), axes.size());
  if (old) {
    how.transform = Resampling::Transform::asymmetric;
    how.rounding = Resampling::Rounding::ceil_if_shrinking;
  }
  std::vector<double> region;
  if (how.transform == Resampling::Transform::tf_crop_and_resize) {
    region = call.reals("roi", 1);
    expect_count("roi", region.size(), 2 * axes.size());
  }

  Shape shape = call.shape();
  const double common = common_scale(call, axes, sizes);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    Index& size = shape[static_cast<std::size_t>(axes[i])];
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
  return call.b.apply(Resize(how, shape), {call[0]});
}

Index block_size(const Call& call) {
  const Index block = call.integer("blocksize");
  if (call.rank() != 4 || block < 1 || block > kMaxExtent) {
    fail("input {} does not suit blocks of {}", {call.shape(), block});
  }
  return block;
}

Value depth_to_space(Call& call) {
  const DepthToSpaceMode mode =
      call.integer("mode") == 0 ? DepthToSpaceMode::dcr : DepthToSpaceMode::crd;
  return detail::depth_to_space(call.b, call[0], 1, 2, repeated(2, block_size(call)), mode);
}

Value space_to_depth(Call& call) {
  Builder& b = call.b;
  const Index block = block_size(call);
  const Shape& x = call.shape();
  const Value blocks = b.reshape(call[0], {x[0], x[1], x[2] / block, block, x[3] / block, block});
  const Dims order = call.integer("mode") == 0 ? Dims{0, 3, 5, 1, 2, 4} : Dims{0, 1, 3, 5, 2, 4};
  return b.reshape(b.permute(blocks, order),
                   {x[0], checked_mul(x[1], block * block), x[2] / block, x[3] / block});
}

constexpr OperatorDefinition kSpatialOperators[] = {
    {"Pad",
     pad,
     {in::typed("data"), in::optional(in::known("pads")), in::optional(in::known("constant_value")),
      in::optional(in::known("axes"))},
     {attr::integers("pads"), attr::real("value"),
      attr::choice("mode", "constant|reflect|edge|wrap")}},
    {"Resize",
     resize,
     {in::typed("X"), in::optional(in::known("roi")), in::optional(in::known("scales")),
      in::optional(in::known("sizes"))},
     {attr::choice("mode", "nearest|linear|cubic"),
      attr::choice("coordinate_transformation_mode",
                   "half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_corners|"
                   "asymmetric|tf_half_pixel_for_nn|tf_crop_and_resize"),
      attr::choice("nearest_mode", "round_prefer_floor|round_prefer_ceil|floor|ceil"),
      attr::real("cubic_coeff_a"), attr::flag("exclude_outside"), attr::flag("antialias"),
      attr::real("extrapolation_value"), attr::integers("axes"),
      attr::choice("keep_aspect_ratio_policy", "stretch|not_larger|not_smaller")}},
    {"Upsample",
     resize,
     {in::typed("X"), in::optional(in::known("scales"))},
     {attr::choice("mode", "nearest|linear"), attr::reals("scales")}},
    {"DepthToSpace",
     depth_to_space,
     {in::typed("input")},
     {attr::required(attr::integer("blocksize")), attr::choice("mode", "DCR|CRD")}},
    {"SpaceToDepth",
     space_to_depth,
     {in::typed("input")},
     {attr::required(attr::integer("blocksize")), attr::choice("mode", "DCR|CRD")}},
};

}  // namespace

OperatorTable spatial_operators() { return kSpatialOperators; }

}  // namespace convkit::detail::onnx
