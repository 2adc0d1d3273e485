// Export rules for the operators with a sliding window.
#include <algorithm>
#include <cmath>

#include "core/tensor_state.h"
#include "onnx/export/writer.h"
#include "primitives/conv.h"
#include "primitives/dilate.h"
#include "primitives/pad.h"
#include "primitives/pool.h"
#include "primitives/quantize.h"
#include "primitives/unfold.h"

namespace convkit::detail::onnx {
namespace {

using Op = ElementOp;

/// Takes the tensors of a call to ONNX's `[N, C, …]`, and back.
class Images {
 public:
  Images(Writer& w, const Geometry& geometry, const WindowSpec& spec, const Value& x)
      : w_(w),
        geometry_(geometry),
        spec_(spec),
        is_batched_(x.shape().size() == geometry.images.size().size() + 2) {}

  [[nodiscard]] std::span<const Axis> axes() const {
    return std::span(geometry_.window.axes).last(spec_.kernel.size());
  }
  [[nodiscard]] Dims each(Index Axis::* field) const {
    Dims list;
    for (const Axis& axis : axes()) list.push_back(axis.*field);
    return list;
  }

  [[nodiscard]] Value channels_first(const Value& x) const {
    const Value batch = is_batched_ ? x : w_.reshape(x, joined({1}, x.shape()));
    return w_.permute(batch, order(batch.shape().size()));
  }
  [[nodiscard]] Value restored(const Value& y) const {
    const Value batch = w_.permute(y, inverse_axes(order(y.shape().size())));
    return is_batched_ ? batch : w_.reshape(batch, geometry_.output);
  }
  /// Writes a node that gives the call's result.
  [[nodiscard]] Value node(const char* op, Inputs inputs, const Attributes& attributes) const {
    const Shape shape = is_batched_ ? geometry_.output : joined({1}, geometry_.output);
    return restored(
        w_.node(op, inputs, {inputs[0].dtype(), permuted(shape, order(shape.size()))}, attributes));
  }

  /// The attributes of a window without padding.
  [[nodiscard]] Attributes steps() const {
    Attributes list;
    return list.integers("strides", each(&Axis::stride))
        .integers("dilations", each(&Axis::dilation));
  }
  /// Whether the amounts of padding differ from one size of a dynamic axis to the next.
  [[nodiscard]] bool has_varying_padding() const {
    if (geometry_.window.transposed) return w_.is_dynamic && !spec_.output_size.empty();
    const Padding rule = spec_.padding.rule();
    return w_.is_dynamic && (rule == Padding::same || rule == Padding::same_lower) &&
           std::ranges::any_of(axes(),
                               [](const Axis& axis) { return axis.stride > 1 && axis.kernel > 1; });
  }
  /// Whether those amounts need a Pad of their own. ONNX Runtime's `auto_pad` refuses a dilation,
  /// and shifts a window that is shorter than its stride.
  [[nodiscard]] bool needs_pad() const {
    return has_varying_padding() && std::ranges::any_of(axes(), [](const Axis& axis) {
             return axis.dilation > 1 || axis.kernel < axis.stride;
           });
  }
  /// The attributes of a window with its padding.
  [[nodiscard]] Attributes attributes() const {
    Attributes list = steps();
    if (has_varying_padding())
      return list.text("auto_pad",
                       spec_.padding.rule() == Padding::same ? "SAME_UPPER" : "SAME_LOWER");
    Dims after = each(&Axis::after);
    if (geometry_.window.transposed) {
      Dims extra;
      for (const Axis& axis : axes()) {
        const Index cut = (axis.in - 1) * axis.stride + axis.span() - axis.before - axis.out;
        after[extra.size()] = std::max<Index>(cut, 0);
        extra.push_back(std::max<Index>(-cut, 0));
      }
      list.integers("output_padding", extra);
    }
    return list.integers("pads", joined(each(&Axis::before), after));
  }

  /// `[N, C, …]` with the call's own padding, of `outside`.
  [[nodiscard]] Value padded(const Value& x, double outside) const {
    const Pad padding(joined({0, 0}, each(&Axis::before)), joined({0, 0}, each(&Axis::after)),
                      PadMode::constant, outside);
    return w_.apply(padding, {x});
  }
  /// The part of `[N, C, …]` that starts after the padding, and has the spatial `size`.
  [[nodiscard]] Value cropped(const Value& y, const Dims& size) const {
    Dims before = {0, 0};
    Dims after = {0, 0};
    for (const Axis& axis : axes()) {
      before.push_back(-axis.before);
      after.push_back(axis.before + size[after.size() - 2] - y.shape()[after.size()]);
    }
    const bool is_whole = y.shape() == joined(part(y.shape(), 0, 2), size);
    return is_whole && !has_varying_padding() ? y : w_.apply(Pad(before, after), {y});
  }

  /// `[N, C, …]` with `outside` around it, as far as the windows reach. With `is_padded`, it has
  /// the call's own padding already.
  [[nodiscard]] Value under_windows(const Value& x, double outside, bool is_padded = false) const {
    Dims before = {0, 0};
    Dims after = {0, 0};
    for (const Axis& axis : axes()) {
      const Index reach = (axis.out - 1) * axis.stride + axis.span();
      before.push_back(is_padded ? 0 : axis.before);
      after.push_back(reach - before.back() - x.shape()[after.size()]);
    }
    return w_.apply(Pad(before, after, PadMode::constant, outside), {x});
  }

  /// What each tap of the window reads of `[N, C, …]`, in row-major order, with `outside` beyond
  /// it.
  [[nodiscard]] std::vector<Value> taps(const Value& x, double outside) const {
    std::vector<Value> list = {padded(x, outside)};
    std::size_t place = 2;
    for (const Axis& axis : axes()) {
      std::vector<Value> finer;
      for (const Value& whole : list) {
        for (Index tap = 0; tap < axis.kernel; ++tap) {
          const Index later = (axis.kernel - 1 - tap) * axis.dilation;
          const SliceBounds bounds = {tap * axis.dilation, later > 0 ? -later : INT64_MAX,
                                      axis.stride};
          finer.push_back(w_.slice(whole, place, bounds));
        }
      }
      list = std::move(finer);
      ++place;
    }
    return list;
  }

 private:
  [[nodiscard]] Dims order(std::size_t rank) const {
    const Dims plain = identity_axes(rank);
    if (geometry_.images.channels_first()) return plain;
    return joined({0, plain.back()}, part(plain, 1, rank - 1));
  }

  Writer& w_;
  const Geometry& geometry_;
  const WindowSpec& spec_;
  bool is_batched_;
};

/// A transposed convolution to a size that varies: the largest result, cut to that size.
Value cropped_transposed(Writer& w, const Images& images, Inputs inputs, Attributes attributes,
                         Index channels) {
  Shape shape = {inputs[0].shape()[0], channels};
  Dims extra;
  for (const Axis& axis : images.axes()) {
    extra.push_back(axis.stride - 1);
    shape.push_back(axis.in * axis.stride + axis.span() - 1);
  }
  const Value y = w.node("ConvTranspose", inputs, {inputs[0].dtype(), shape},
                         attributes.integers("output_padding", extra));
  return images.restored(images.cropped(y, images.each(&Axis::out)));
}

Value conv(const Conv& primitive, Export& e) {
  if (primitive.adjoint_of) refuse_export("the gradient of a convolution");
  Writer& w = e.w;
  const ConvSpec& spec = primitive.spec;
  const Images images(w, primitive.geometry, spec.window, e[0]);
  Dims order = spec.weight_axes(spec.window.kernel.size());
  if (spec.kind != ConvSpec::Kind::ordinary) std::swap(order[0], order[1]);
  Value weight = w.permute(e[Conv::kWeight], order);
  Index groups = spec.groups;
  if (spec.kind == ConvSpec::Kind::depthwise) {
    groups = weight.shape()[0];
    weight = w.reshape(weight, joined({groups * weight.shape()[1], 1}, spec.window.kernel));
  }
  const Value bias = e[Conv::kBias];
  const bool is_transposed = spec.kind == ConvSpec::Kind::transposed;
  const bool pads_apart = is_transposed ? images.has_varying_padding() : images.needs_pad();
  Attributes attributes = pads_apart ? images.steps() : images.attributes();
  attributes.integers("kernel_shape", spec.window.kernel).integer("group", groups);
  attributes.algorithm = spec.algorithm;
  const Value x = images.channels_first(e[0]);
  const Values inputs = {pads_apart && !is_transposed ? images.padded(x, 0) : x, weight,
                         bias ? w.reshape(bias, {bias.size()}) : bias};
  Value y = pads_apart && is_transposed
                ? cropped_transposed(w, images, inputs, attributes, groups * weight.shape()[1])
                : images.node(is_transposed ? "ConvTranspose" : "Conv", inputs, attributes);
  const auto [low, high] = primitive.clamp;
  if (primitive.clamp == Clamp{}) return y;
  return low == 0 && std::isinf(high) ? w.map(Op::relu, y) : w.map(Op::clamp, y, low, high);
}

/// Only a file's own operators make these, so a convolution has its channels first.
Value integer_product(const IntegerProduct& primitive, Export& e) {
  Writer& w = e.w;
  if (!primitive.conv) return w.node("MatMulInteger", e.inputs, e.type());
  const ConvSpec& spec = *primitive.conv;
  const Geometry geometry =
      spec.resolve(e[0].shape(), e[1].shape(), spec.check_weight(as_floats(view_of(e[1]))));
  const Images images(w, geometry, spec.window, e[0]);
  if (images.needs_pad()) refuse_export("an integer convolution with a padding that varies");
  const Value zeros = e[3].shape().empty() ? e[3] : w.reshape(e[3], {e[3].size()});
  return w.node("ConvInteger", {e[0], e[1], e[2], zeros}, e.type(),
                images.attributes().integer("group", spec.groups));
}

Value separable_conv(const SeparableConv& primitive, Export& e) {
  const Value between = e.w.apply(Conv(primitive.spec), {e[0], e[1]});
  return e.w.apply(Conv(primitive.pointwise_spec(), primitive.clamp), {between, e[2], e[3]});
}

bool rounds_up(const Pool& primitive) {
  const Padding rule = primitive.window.padding.rule();
  return primitive.window.ceil_mode && rule != Padding::same && rule != Padding::same_lower;
}

/// Whether ONNX Runtime would refuse the pool's padding, or treat its last window differently. With
/// dynamic axes, it is enough that this happens at some size.
bool needs_spelling_out(const Writer& w, const Pool& primitive, const Images& images) {
  const Pooling& pooling = primitive.pooling;
  const bool counts_padding = pooling.kind == Pooling::Kind::average && pooling.count_padding;
  if (images.has_varying_padding()) return images.needs_pad() || counts_padding;
  return std::ranges::any_of(images.axes(), [&](const Axis& axis) {
    const Index room = axis.before + axis.in + axis.after - axis.span();
    const bool may_overhang = w.is_dynamic ? axis.stride > 1 : room % axis.stride != 0;
    const bool drops_window = w.is_dynamic ? axis.after + axis.stride > axis.span()
                                           : ceil_div(room, axis.stride) + 1 != axis.out;
    return std::max(axis.before, axis.after) >= axis.kernel ||
           (rounds_up(primitive) && may_overhang && (counts_padding || drops_window));
  });
}

Value pool(const Pool& primitive, Export& e) {
  using Kind = Pooling::Kind;
  Writer& w = e.w;
  const Pooling& pooling = primitive.pooling;
  if (pooling.kind == Kind::sum) refuse_export("the gradient of upsample");
  const Images images(w, primitive.geometry, primitive.window, e[0]);
  const bool is_spelled_out = needs_spelling_out(w, primitive, images);
  Attributes attributes = is_spelled_out ? images.steps() : images.attributes();
  attributes.integers("kernel_shape", primitive.window.kernel);
  if (pooling.kind == Kind::lp) {
    if (pooling.p != std::floor(pooling.p) || pooling.p > 1e9) {
      refuse_export("lpPool with a p that is not a whole number");
    }
    attributes.integer("p", static_cast<Index>(pooling.p));
  }
  constexpr const char* kNames[] = {"MaxPool", "AveragePool", "LpPool"};
  const char* op = kNames[static_cast<std::size_t>(pooling.kind)];
  const Value x = images.channels_first(e[0]);
  if (!is_spelled_out) {
    if (rounds_up(primitive)) attributes.integer("ceil_mode", 1);
    if (pooling.kind == Kind::average && pooling.count_padding) {
      attributes.integer("count_include_pad", 1);
    }
    return images.node(op, {x}, attributes);
  }

  const double outside = pooling.kind == Kind::max ? -std::numeric_limits<double>::infinity() : 0;
  Value y = images.node(op, {images.under_windows(x, outside)}, attributes);
  if (pooling.kind != Kind::average || (pooling.count_padding && !rounds_up(primitive))) return y;
  // The same pool of ones gives the share of each window that counts.
  Shape counted = {1, 1};
  for (const Axis& axis : images.axes()) {
    counted.push_back(axis.in + (pooling.count_padding ? axis.before + axis.after : 0));
  }
  const Value ones = images.under_windows(
      w.node("Expand", {w.filled(1, x.dtype(), {}), w.sizes(counted)}, {x.dtype(), counted}), 0,
      pooling.count_padding);
  const Value share =
      w.node(op, {ones}, {x.dtype(), joined({1, 1}, images.each(&Axis::out))}, attributes);
  const Value divisor = w.map(Op::max, share, std::numeric_limits<float>::min());
  return images.restored(w.map(Op::div, images.channels_first(y), divisor));
}

Value dilate(const Dilate& primitive, Export& e) {
  Writer& w = e.w;
  const Images images(w, primitive.geometry, primitive.window, e[0]);
  const Index channels = primitive.geometry.images.channels();
  const Index taps = element_count(primitive.window.kernel);
  const bool first = primitive.image_layout == Layout::channels_first;
  const Value kernel = w.reshape(e[1], first ? Shape{channels, taps} : Shape{taps, channels});
  const Shape each = joined({channels}, repeated(primitive.window.kernel.size(), 1));
  Value y;
  Index tap = 0;
  for (const Value& x :
       images.taps(images.channels_first(e[0]), -std::numeric_limits<double>::infinity())) {
    const Value sum = w.map(Op::add, x, w.reshape(w.slice(kernel, first ? 1 : 0, tap++, 1), each));
    y = y ? w.map(Op::max, y, sum) : sum;
  }
  return images.restored(y);
}

Value unfold(const Unfold& primitive, Export& e) {
  const Images images(e.w, primitive.geometry, primitive.window, e[0]);
  const Value taps = e.w.stack(images.taps(images.channels_first(e[0]), 0), 2);
  if (primitive.image_layout == Layout::channels_first) return e.w.reshape(taps, e.type().shape);
  const Dims pixels = part(identity_axes(taps.shape().size()), 3);
  return e.w.reshape(e.w.permute(taps, joined(joined({0}, pixels), {2, 1})), e.type().shape);
}

/// Sums `[N, C × taps, windows]` into `[N, C, height, width]` with the padding still around it.
Value col2im(Writer& w, const Value& columns, const Axis& height, const Axis& width) {
  const Dims size = {height.before + height.in + height.after,
                     width.before + width.in + width.after};
  const Shape shape = {columns.shape()[0], columns.shape()[1] / (height.kernel * width.kernel)};
  return w.node("Col2Im", {columns, w.sizes(size), w.sizes({height.kernel, width.kernel})},
                {columns.dtype(), joined(shape, size)},
                Attributes()
                    .integers("strides", {height.stride, width.stride})
                    .integers("dilations", {height.dilation, width.dilation}));
}

// ONNX Runtime gets Col2Im right only in 2D, so a volume takes two: its planes, and then its depth.
Value fold(const Fold& primitive, Export& e) {
  Writer& w = e.w;
  const Images images(w, primitive.geometry, primitive.window, e[0]);
  const Index batch = primitive.geometry.images.batch();
  const Index channels = primitive.geometry.images.channels();
  const Window& window = primitive.geometry.window;
  const auto& [depth, height, width] = window.axes;
  Value columns = e[0];
  if (primitive.image_layout == Layout::channels_last) {
    columns = w.reshape(columns, {batch, window.out_pixels(), window.taps(), channels});
    columns = w.permute(columns, {0, 3, 2, 1});
  }
  const Index taps = height.kernel * width.kernel;
  const Index windows = height.out * width.out;
  const bool is_volume = images.axes().size() == kAxes;
  if (is_volume) {
    columns = w.reshape(columns, {batch, channels * depth.kernel, taps, depth.out, windows});
    columns = w.permute(columns, {0, 1, 3, 2, 4});
  }
  columns = w.reshape(columns, {batch, channels * depth.kernel * depth.out * taps, windows});
  Value y = col2im(w, columns, height, width);
  const Dims plane = part(y.shape(), 2);
  if (is_volume) {
    const Index pixels = element_count(plane);
    y = w.reshape(y, {batch, channels * depth.kernel, depth.out * pixels});
    y = col2im(w, y, depth, {.in = pixels, .out = pixels});
    y = w.reshape(y, joined(part(y.shape(), 0, 3), plane));
  } else if (images.axes().size() == 1) {
    y = w.reshape(y, {batch, channels, plane[1]});
  }
  return images.restored(images.cropped(y, primitive.size));
}

constexpr ExportRule kWindowRules[] = {
    export_rule<Conv, conv>(),
    export_rule<IntegerProduct, integer_product>(),
    export_rule<SeparableConv, separable_conv>(),
    export_rule<Pool, pool>(),
    export_rule<Dilate, dilate>(),
    export_rule<Unfold, unfold>(),
    export_rule<Fold, fold>(),
};

}  // namespace

std::span<const ExportRule> window_rules() { return kWindowRules; }

}  // namespace convkit::detail::onnx
