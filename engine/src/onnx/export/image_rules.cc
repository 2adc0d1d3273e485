// Export rules for padding, resizing, sampling and normalisation.
#include <algorithm>

#include "core/copy.h"
#include "onnx/export/writer.h"
#include "primitives/grid_sample.h"
#include "primitives/normalize.h"
#include "primitives/pad.h"
#include "primitives/resize.h"
#include "primitives/roi_align.h"
#include "primitives/upsample.h"

namespace convkit::detail::onnx {
namespace {

using Op = ElementOp;

Value pad(const Pad& primitive, Export& e) {
  constexpr const char* kModes[] = {"constant", "reflect", "edge", "wrap"};
  const Stored stored(e.w, e[0]);
  const Value pads = e.w.pads(stored.arranged(primitive.before), stored.arranged(primitive.after));
  Value value = e[1] ? e.w.reshape(e[1], {}) : Value();
  if (!value && primitive.value != 0) value = e.w.filled(primitive.value, e[0].dtype(), {});
  return stored.node("Pad", {stored.x, pads, value}, e.type(),
                     Attributes().text("mode", kModes[static_cast<std::size_t>(primitive.mode)]));
}

Attributes resize_attributes(Resampling how, bool shrinks) {
  using R = Resampling;
  constexpr const char* kFilters[] = {"nearest", "linear", "cubic"};
  constexpr const char* kTransforms[] = {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                         "align_corners", "asymmetric"};
  constexpr const char* kRoundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"};
  if (how.rounding == R::Rounding::ceil_if_shrinking) {
    how.rounding = shrinks ? R::Rounding::ceil : R::Rounding::floor;
  }
  // Newer opsets lack this transform, but rounding its places down is the same as rounding those of
  // `half_pixel` to the nearest.
  if (how.transform == R::Transform::tf_half_pixel_for_nn && how.filter == R::Filter::nearest &&
      how.rounding == R::Rounding::floor) {
    how.transform = R::Transform::half_pixel;
    how.rounding = R::Rounding::round_prefer_ceil;
  }
  if (how.transform > R::Transform::asymmetric) refuse_export("one of TensorFlow's old resizes");
  Attributes attributes;
  attributes.text("mode", kFilters[static_cast<std::size_t>(how.filter)])
      .text("coordinate_transformation_mode", kTransforms[static_cast<std::size_t>(how.transform)]);
  if (how.filter == R::Filter::nearest) {
    return attributes.text("nearest_mode", kRoundings[static_cast<std::size_t>(how.rounding)]);
  }
  if (how.filter == R::Filter::cubic) attributes.real("cubic_coeff_a", how.cubic_a);
  if (how.exclude_outside) attributes.integer("exclude_outside", 1);
  if (how.antialias) attributes.integer("antialias", 1);
  return attributes;
}

Value resize(const Resize& primitive, Export& e) {
  Writer& w = e.w;
  const Shape& from = e[0].shape();
  const std::size_t rank = from.size();
  Dims axes = inverse_axes(w.order_of(e[0]));
  // ONNX Runtime interpolates only where the two first axes keep their sizes.
  const auto keeps = [&](std::size_t place) {
    const auto axis = static_cast<std::size_t>(axes[place]);
    if (primitive.axes != 0 && w.is_dynamic) return (primitive.axes >> axis & 1U) == 0;
    return from[axis] == primitive.shape[axis];
  };
  const bool moves = primitive.how.filter != Resampling::Filter::nearest && rank > 2 && !keeps(1) &&
                     keeps(rank - 1);
  if (moves) axes = joined({axes[0], axes.back()}, part(axes, 1, rank - 1));
  // Its optimiser would cancel that move, which its cubic filter cannot bear, but for a Reshape.
  const bool merges = moves && keeps(0) && primitive.how.filter == Resampling::Filter::cubic;
  const auto merged = [&](const Shape& shape) {
    return merges ? joined({1, shape[0] * shape[1]}, part(shape, 2)) : shape;
  };
  std::vector<float> scales;
  bool has_scales = false;
  bool shrinks = false;
  for (const Index place : axes) {
    const auto axis = static_cast<std::size_t>(place);
    const double scale = primitive.how.axes[axis].scale;
    scales.push_back(scale != 0 ? static_cast<float>(scale) : 1);
    has_scales = has_scales || scale != 0;
    shrinks = shrinks || primitive.shape[axis] < from[axis];
  }
  const Shape shape = merged(permuted(primitive.shape, axes));
  const Value x = w.permute(e[0], axes);
  Values inputs = {merges ? w.reshape(x, merged(x.shape())) : x, {}, {}};
  if (has_scales) {
    inputs[2] =
        copy_of(w.engine(), View::dense(scales.data(), DType::float32, {std::ssize(scales)}),
                DType::float32);
  } else {
    inputs.push_back(w.sizes(shape));
  }
  const Value y =
      w.node("Resize", inputs, {e[0].dtype(), shape}, resize_attributes(primitive.how, shrinks));
  return w.permute(merges ? w.reshape(y, permuted(primitive.shape, axes)) : y, inverse_axes(axes));
}

Value upsample(const Upsample& primitive, Export& e) {
  Resampling how = {.transform = Resampling::Transform::asymmetric,
                    .rounding = Resampling::Rounding::floor};
  const Shape& shape = e.type().shape;
  const std::size_t first = shape.size() - primitive.scale.size() -
                            (primitive.image_layout == Layout::channels_last ? 1 : 0);
  for (std::size_t i = 0; i < primitive.scale.size(); ++i) {
    how.axes[first + i].scale = static_cast<double>(primitive.scale[i]);
  }
  return e.w.apply(Resize(how, shape), {e[0]});
}

/// Writes a node whose first input and result are `[N, C, …]`, for images in `layout`.
Value on_images(Export& e, Layout layout, const char* op, Values inputs,
                const Attributes& attributes) {
  const auto order = [&](const Shape& shape) {
    const Dims plain = identity_axes(shape.size());
    if (layout == Layout::channels_first) return plain;
    return joined({0, plain.back()}, part(plain, 1, plain.size() - 1));
  };
  inputs[0] = e.w.permute(inputs[0], order(inputs[0].shape()));
  const Dims axes = order(e.type().shape);
  const Value y =
      e.w.node(op, inputs, {e.type().dtype, permuted(e.type().shape, axes)}, attributes);
  return e.w.permute(y, inverse_axes(axes));
}

Value grid_sample(const GridSample& primitive, Export& e) {
  constexpr const char* kFilters[] = {"nearest", "linear", "cubic"};
  constexpr const char* kEdges[] = {"zeros", "border", "reflection", "reflection"};
  const auto [filter, edge, units] = primitive.sampling;
  if (units == GridSampling::Units::pixels) refuse_export("DeformConv");
  return on_images(e, primitive.image_layout, "GridSample", {e[0], e[1]},
                   Attributes()
                       .text("mode", kFilters[static_cast<std::size_t>(filter)])
                       .text("padding_mode", kEdges[static_cast<std::size_t>(edge)])
                       .integer("align_corners", units == GridSampling::Units::centers ? 1 : 0));
}

Value roi_align(const RoiAlign& primitive, Export& e) {
  const RoiSampling& sampling = primitive.sampling;
  const Values inputs = {e[0], e.w.cast(e[1], e[0].dtype()), e.w.cast(e[2], DType::int64)};
  return on_images(e, primitive.image_layout, "RoiAlign", inputs,
                   Attributes()
                       .text("mode", sampling.max ? "max" : "avg")
                       .text("coordinate_transformation_mode",
                             sampling.aligned ? "half_pixel" : "output_half_pixel")
                       .integer("output_height", primitive.size[0])
                       .integer("output_width", primitive.size[1])
                       .integer("sampling_ratio", sampling.sampling_ratio)
                       .real("spatial_scale", sampling.scale));
}

/// `x * weight + bias`, where either may be absent and `shape`, if any, lines them up with `x`.
Value affine(Export& e, Value x, const Shape* shape = nullptr) {
  for (const auto& [place, op] :
       {std::pair(Normalize::kWeight, Op::mul), {Normalize::kBias, Op::add}}) {
    if (e[place]) x = e.w.map(op, x, shape != nullptr ? e.w.reshape(e[place], *shape) : e[place]);
  }
  return x;
}

Value layer_norm(const Normalize& primitive, Export& e) {
  Writer& w = e.w;
  const std::size_t rank = e[0].shape().size();
  const Dims order = primitive.order(rank);
  const Value x = w.permute(e[0], order);
  const Shape each = part(x.shape(), rank - primitive.axes.size());
  const auto fits = [&](const Value& factors) { return !factors || factors.shape() == each; };
  const bool is_whole =
      order == identity_axes(rank) && fits(e[Normalize::kWeight]) && fits(e[Normalize::kBias]);
  const Value weight =
      is_whole && e[Normalize::kWeight] ? e[Normalize::kWeight] : w.filled(1, x.dtype(), each);
  const Value y = w.node(
      "LayerNormalization", {x, weight, is_whole ? e[Normalize::kBias] : Value()},
      {x.dtype(), x.shape()},
      Attributes().integer("axis", -std::ssize(primitive.axes)).real("epsilon", primitive.epsilon));
  return is_whole ? y : affine(e, w.permute(y, inverse_axes(order)));
}

Value normalize(const Normalize& primitive, Export& e) {
  if (primitive.kind == Normalize::Kind::layer) return layer_norm(primitive, e);
  if (primitive.kind == Normalize::Kind::batch && !e[Normalize::kMean]) {
    fail("training: true cannot be used while trace records");
  }
  Writer& w = e.w;
  const Index rank = std::ssize(e[0].shape());
  const Dims last = primitive.order(e[0].shape().size());
  const Dims order = joined({0, last.back()}, part(last, 1, last.size() - 1));
  const Value x = w.permute(e[0], order);
  const Type type = {x.dtype(), x.shape()};
  const Index channels = type.shape[1];
  const auto given = [&](std::size_t place, double otherwise) {
    return e[place] ? e[place] : w.filled(otherwise, type.dtype, {channels});
  };
  Attributes attributes;
  attributes.real("epsilon", primitive.epsilon);
  Value y;
  if (primitive.kind == Normalize::Kind::batch) {
    y = w.node("BatchNormalization",
               {x, given(Normalize::kWeight, 1), given(Normalize::kBias, 0), e[Normalize::kMean],
                e[Normalize::kVariance]},
               type, attributes);
  } else if (primitive.groups == channels && rank > 2) {
    y = w.node("InstanceNormalization",
               {x, given(Normalize::kWeight, 1), given(Normalize::kBias, 0)}, type, attributes);
  } else {
    // This is how PyTorch spells it, since few runtimes have GroupNormalization.
    const Index groups = primitive.groups;
    const Shape grouped = {type.shape[0], groups, product(type.shape, 1, last.size()) / groups};
    y = w.node("InstanceNormalization",
               {w.reshape(x, grouped), w.filled(1, type.dtype, {groups}),
                w.filled(0, type.dtype, {groups})},
               {type.dtype, grouped}, attributes);
    const Shape each = joined({channels}, repeated(last.size() - 2, 1));
    y = affine(e, w.reshape(y, type.shape), &each);
  }
  return w.permute(y, inverse_axes(order));
}

constexpr ExportRule kImageRules[] = {
    export_rule<Pad, pad>(),
    export_rule<Resize, resize>(),
    export_rule<Upsample, upsample>(),
    export_rule<GridSample, grid_sample>(),
    export_rule<RoiAlign, roi_align>(),
    export_rule<Normalize, normalize>(),
};

}  // namespace

std::span<const ExportRule> image_rules() { return kImageRules; }

}  // namespace convkit::detail::onnx
