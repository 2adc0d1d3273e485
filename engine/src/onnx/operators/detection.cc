// ONNX's operators that select elements by value, and those that sample an image.
#include "core/tensor_state.h"
#include "math/nonzero.h"
#include "math/suppression.h"
#include "math/unique.h"
#include "onnx/operators/window.h"
#include "primitives/conv.h"
#include "primitives/gather.h"
#include "primitives/grid_sample.h"
#include "primitives/roi_align.h"

namespace convkit::detail::onnx {
namespace {

Value top_k(Call& call) {
  const std::vector<Index> k = call.integers("k", 1);
  expect_count("K", k.size(), 1);
  const Values found =
      call.b.apply_all(TopK(call.axis(-1), k[0], call.integer("largest", 1) != 0), {call[0]});
  call.give(1, found[1]);
  return found[0];
}

Value non_max_suppression(Call& call) {
  const auto scalar = [&](const char* name, std::size_t place) -> std::optional<float> {
    const std::vector<double> list = call.reals(name, place);
    if (list.empty()) return std::nullopt;
    expect_count(name, list.size(), 1);
    return static_cast<float>(list[0]);
  };
  const std::vector<Index> limit = call.integers("max_output_boxes_per_class", 2);
  if (!limit.empty()) expect_count("max_output_boxes_per_class", limit.size(), 1);
  return suppress_boxes(call.b.engine(), call.b.elements(call[0]), call.b.elements(call[1]),
                        {.max_per_class = limit.empty() ? 0 : limit[0],
                         .iou_threshold = scalar("iou_threshold", 3).value_or(0),
                         .score_threshold = scalar("score_threshold", 4),
                         .centered = call.integer("center_point_box") != 0});
}

Value non_zero(Call& call) { return find_nonzero(call.b.engine(), call.b.elements(call[0])); }

/// The first input, flattened unless the node has an axis.
Value along_axis(Call& call) {
  return call.has("axis") ? call[0] : call.b.reshape(call[0], {call[0].size()});
}

Value compress(Call& call) {
  Builder& b = call.b;
  if (call.shape(1).size() != 1) fail("condition must have rank 1, got {}", {call.shape(1)});
  const Value chosen = find_nonzero(b.engine(), b.elements(call[1]));
  return b.apply(Gather(call.has("axis") ? call.axis(0) : 0),
                 {along_axis(call), b.reshape(chosen, {chosen.size()})});
}

Value unique(Call& call) {
  Builder& b = call.b;
  const Value x = along_axis(call);
  const std::size_t axis = call.has("axis") ? call.axis(0) : 0;
  const UniqueSlices found =
      find_unique(b.engine(), b.elements(x), axis, call.integer("sorted", 1) != 0);
  call.give(1, found.first);
  call.give(2, found.inverse);
  call.give(3, found.counts);
  return b.apply(Gather(axis), {x, found.first});
}

Value grid_sample(Call& call) {
  // Opset 20 renamed "bilinear" and "bicubic", which follow the newer names in the choices.
  const Index mode = call.integer("mode", 1);
  const GridSampling sampling = normalized_sampling(
      static_cast<SampleFilter>(mode > 2 ? mode - 2 : mode),
      static_cast<SampleEdge>(call.integer("padding_mode")), call.integer("align_corners") != 0);
  return call.b.apply(GridSample(sampling), {call[0], call[1]});
}

Value affine_grid(Call& call) {
  const Shape size = call.listed_shape(1);
  if (part(size, 0, 1) != part(call.shape(), 0, 1)) {
    fail("size {} and theta {} have different batches", {size, call.shape()});
  }
  return affine_grid_of(call.b, call[0], part(size, 2), call.integer("align_corners") != 0);
}

Value roi_align(Call& call) {
  const RoiSampling sampling = {
      .scale = call.real("spatial_scale", 1),
      .sampling_ratio = call.integer("sampling_ratio"),
      .aligned = call.integer("coordinate_transformation_mode", call.version() >= 16 ? 1 : 0) != 0,
      .max = call.integer("mode") != 0};
  const Dims size = {call.integer("output_height", 1), call.integer("output_width", 1)};
  return call.b.apply(RoiAlign(sampling, size), {call[0], call[1], call[2]});
}

/// The indices are flat positions in the result, as they are for the pool's input.
Value max_unpool(Call& call) {
  Builder& b = call.b;
  const Dims kernel = call.integers("kernel_shape");
  WindowSpec spec = window_spec(call, call.shape(), kernel);
  if (call.shape(1) != call.shape()) {
    fail("indices must have the input's shape {}, got {}", {call.shape(), call.shape(1)});
  }
  Shape shape = part(call.shape(), 0, 2);
  if (call[2]) {
    shape = call.listed_shape(2);
    expect_count("output_shape", shape.size(), call.rank());
  } else {
    spec.transposed = true;
    const Window window = spec.resolve(part(call.shape(), 2));
    for (std::size_t i = kAxes - kernel.size(); i < kAxes; ++i) shape.push_back(window.axes[i].out);
  }
  const Shape flat = {call[0].size()};
  const Value zeros = b.filled(0, call.dtype(), {element_count(shape)});
  const Scatter place(0, Indexing::Kind::elements, ScatterReduction::none);
  return b.reshape(b.apply(place, {zeros, b.reshape(call[1], flat), b.reshape(call[0], flat)}),
                   shape);
}

/// Where each tap of each output of `window` lies without an offset, as a grid in pixels:
/// `[outputs, taps, axes]`.
Value tap_positions(Builder& b, const Window& window, Index axes, DType dtype) {
  const Shape shape = {window.out_pixels(), window.taps(), axes};
  b.spend(element_count(shape));
  const Tensor positions = allocate(shape, DType::int64);
  auto* next = reinterpret_cast<Index*>(view_of(positions).data);
  for (Index i = 0; i < shape[0] * shape[1]; ++i) {
    Index output = i / shape[1];
    Index tap = i % shape[1];
    for (Index back = 1; back <= axes; ++back) {
      const Axis& axis = window.axes[kAxes - static_cast<std::size_t>(back)];
      *next++ = output % axis.out * axis.stride + tap % axis.kernel * axis.dilation - axis.before;
      output /= axis.out;
      tap /= axis.kernel;
    }
  }
  return b.cast(positions, dtype);
}

/// Samples every tap of every output into an image of `[outputs, taps]` pixels, over which an
/// ordinary convolution with a window of `[1, taps]` then runs.
Value deform_conv(Call& call) {
  Builder& b = call.b;
  const Shape& x = call.shape();
  const Shape& weight = call.shape(1);
  const Window window = window_spec(call, x, part(weight, 2)).resolve(part(x, 2));
  const auto axes = static_cast<Index>(x.size()) - 2;
  const Index groups = call.integer("offset_group", 1);
  if (groups < 1 || groups > x[1] || x[1] % groups != 0) {
    fail("offset_group must divide the {} channels, got {}", {x[1], groups});
  }
  Dims size;
  for (std::size_t i = kAxes + 2 - x.size(); i < kAxes; ++i) size.push_back(window.axes[i].out);
  const Index outputs = element_count(size);
  const Index taps = window.taps();
  const Index images = x[0] * groups;
  // An input with `count` numbers for each tap, as `[images, outputs, taps, count]`.
  const auto per_tap = [&](const char* name, const Value& input, Index count) {
    const Shape expected = joined({x[0], checked_mul(groups, taps * count)}, size);
    if (input.shape() != expected) fail("{} must be {}, got {}", {name, expected, input.shape()});
    return b.permute(b.reshape(input, {images, taps, count, outputs}), {0, 3, 1, 2});
  };

  const DType dtype = compute_type(call.dtype());
  const Value offsets =
      b.slice(per_tap("offset", b.cast(call[2], dtype), axes), 3, axes - 1, axes, -1);
  const Value grid = b.map(ElementOp::add, tap_positions(b, window, axes, dtype), offsets);
  const Shape points = joined(joined({images}, repeated(x.size() - 3, 1)), {outputs * taps, axes});
  const Value grouped = b.reshape(call[0], joined({images, x[1] / groups}, part(x, 2)));
  Value samples = b.reshape(b.apply(GridSample({.units = GridSampling::Units::pixels}),
                                    {grouped, b.reshape(grid, points)}),
                            {images, x[1] / groups, outputs, taps});
  if (call[4]) {
    samples = b.map(ElementOp::mul, samples, b.permute(per_tap("mask", call[4], 1), {0, 3, 1, 2}));
  }
  const Conv product({.layout = Layout::channels_first,
                      .groups = call.integer("group", 1),
                      .algorithm = Algorithm::direct,
                      .gives_hints = false});
  const Value y = b.apply(product, {b.reshape(samples, {x[0], x[1], outputs, taps}),
                                    b.reshape(call[1], {weight[0], weight[1], 1, taps}), call[3]});
  return b.reshape(y, joined({x[0], weight[0]}, size));
}

constexpr AttributeRule kAlignCorners = attr::flag("align_corners");

constexpr OperatorDefinition kDetectionOperators[] = {
    {"TopK",
     top_k,
     {in::any("X"), in::optional(in::known("K"))},
     {kAxis, attr::integer("k"), attr::flag("largest"), attr::flag("sorted")},
     2},
    {"NonMaxSuppression",
     non_max_suppression,
     {in::floating("boxes"), in::floating("scores"),
      in::optional(in::any("max_output_boxes_per_class")), in::optional(in::any("iou_threshold")),
      in::optional(in::any("score_threshold"))},
     {attr::flag("center_point_box")},
     1,
     Behaviour::sizes_from_data},
    {"NonZero", non_zero, {in::any("X")}, {}, 1, Behaviour::sizes_from_data},
    {"Compress",
     compress,
     {in::any("input"), in::any("condition")},
     {kAxis},
     1,
     Behaviour::sizes_from_data},
    {"Unique",
     unique,
     {in::any("X")},
     {kAxis, attr::flag("sorted")},
     4,
     Behaviour::sizes_from_data},
    {"GridSample",
     grid_sample,
     {in::floating("X"), in::any("grid")},
     {attr::choice("mode", "nearest|linear|cubic|bilinear|bicubic"),
      attr::choice("padding_mode", "zeros|border|reflection"), kAlignCorners}},
    {"AffineGrid", affine_grid, {in::floating("theta"), in::known("size")}, {kAlignCorners}},
    {"RoiAlign",
     roi_align,
     {in::floating("X"), in::floating("rois"), in::any("batch_indices")},
     {attr::choice("coordinate_transformation_mode", "output_half_pixel|half_pixel"),
      attr::choice("mode", "avg|max"), attr::integer("output_height"),
      attr::integer("output_width"), attr::integer("sampling_ratio"), attr::real("spatial_scale")}},
    {"MaxUnpool",
     max_unpool,
     {in::floating("X"), in::any("I"), in::optional(in::known("output_shape"))},
     {attr::required(kKernelShape), kPads, kStrides}},
    {"DeformConv",
     deform_conv,
     {in::floating("X"), in::floating("W"), in::floating("offset"), in::optional(in::floating("B")),
      in::optional(in::floating("mask"))},
     {kStrides, kDilations, kPads, kKernelShape, kGroup, attr::integer("offset_group")}},
};

}  // namespace

OperatorTable detection_operators() { return kDetectionOperators; }

}  // namespace convkit::detail::onnx
