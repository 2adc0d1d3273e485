// ONNX's operators with a sliding window: convolutions, pools and Col2Im.
#include <algorithm>

#include "core/fail.h"
#include "graph/operators/definition.h"

namespace convkit::detail::graph {
namespace {

enum class AutoPad : std::uint8_t { not_set, valid, same_upper, same_lower };

/// The list `name`, which has `count` entries of at most `kMaxExtent`, or is left out.
Dims extents(const Call& call, const char* name, std::size_t count, Index otherwise) {
  const std::vector<Index> list = call.integers(name);
  if (list.empty()) return repeated(count, otherwise);
  expect_count(name, list.size(), count);
  for (const Index value : list) {
    if (value < 0 || value > kMaxExtent) fail("{} holds {}, which is out of range", {name, value});
  }
  return list;
}

/// From ONNX's order: all the amounts before, then all those after.
PaddingSpec padding_of(const Dims& pads) {
  const std::size_t axes = pads.size() / 2;
  std::array<PaddingSpec::Pair, kAxes> pairs = {};
  for (std::size_t i = 0; i < axes; ++i) pairs[i] = {pads[i], pads[axes + i]};
  return std::span<const PaddingSpec::Pair>(pairs.data(), axes);
}

/// The window of a node whose images have the shape `image`.
WindowSpec window_spec(const Call& call, const Shape& image, const Dims& kernel) {
  const std::size_t axes = kernel.size();
  if (axes > kAxes) fail(ErrorCode::unsupported, "a window has more than 3 axes");
  if (axes == 0 || image.size() != axes + 2) {
    fail("input {} does not suit a window of {}", {image, kernel});
  }
  if (extents(call, "kernel_shape", axes, 0) != kernel && !call.integers("kernel_shape").empty()) {
    fail("kernel_shape contradicts the weight's window of {}", {kernel});
  }
  const Dims pads = extents(call, "pads", 2 * axes, 0);
  WindowSpec spec{.kernel = kernel,
                  .stride = extents(call, "strides", axes, 1),
                  .padding = padding_of(pads),
                  .dilation = extents(call, "dilations", axes, 1),
                  .ceil_mode = call.integer("ceil_mode") != 0};
  const auto rule = static_cast<AutoPad>(call.integer("auto_pad"));
  if (rule == AutoPad::same_upper) spec.padding = Padding::same;
  if (rule == AutoPad::same_lower) spec.padding = Padding::same_lower;
  if (rule == AutoPad::valid && pads != repeated(2 * axes, 0)) fail("pads contradicts auto_pad");
  return spec;
}

/// Gives `value`, whose shape is that of its input images, a window and the result's size.
void slide(Value& value, const WindowSpec& spec, Sliding sliding) {
  const std::size_t axes = spec.kernel.size();
  sliding.window = spec.resolve(part(value.shape, 2));
  sliding.image = joined(joined({0}, repeated(kAxes - axes, -1)),
                         joined(part(identity_axes(axes + 2), 2), {1}));
  for (std::size_t i = 0; i < axes; ++i) {
    value.shape[2 + i] = sliding.window.axes[kAxes - axes + i].out;
  }
  value.sliding = std::make_shared<const Sliding>(sliding);
}

/// Turns `output_shape` or `auto_pad` into amounts of padding.
void transpose_window(const Call& call, WindowSpec& spec) {
  const std::size_t axes = spec.kernel.size();
  const Padding rule = spec.padding.rule();
  Dims extra = extents(call, "output_padding", axes, 0);
  const std::vector<Index> listed = call.integers("output_shape");
  if (!listed.empty() || rule != Padding::valid) {
    // Some exporters list the batch and the channels too.
    const std::size_t skipped = listed.size() == axes + 2 ? 2 : 0;
    if (!listed.empty()) expect_count("output_shape", listed.size() - skipped, axes);
    Dims pads = repeated(2 * axes, 0);
    for (std::size_t i = 0; i < axes; ++i) {
      const Index stride = spec.stride.values()[i];
      const Index strided = checked_mul(call.shape()[2 + i], stride);
      const Index size = listed.empty() ? strided : std::max<Index>(listed[skipped + i], 0);
      const Index span = checked_mul(spec.dilation.values()[i], spec.kernel[i] - 1) + 1;
      const Index total = checked_add(strided - stride, span + extra[i]) - size;
      if (total < 0) {
        extra[i] = checked_add(extra[i], -total);
      } else {
        pads[i] = rule == Padding::same ? total / 2 : total - total / 2;
        pads[axes + i] = total - pads[i];
      }
    }
    spec.padding = padding_of(pads);
  }
  spec.transposed = true;
  spec.output_padding = extra;
}

Id conv(Call& call) {
  const bool transposed = call.variant<bool>();
  const Shape& weight = call.shape(1);
  WindowSpec spec = window_spec(call, call.shape(), part(weight, 2));
  const Index groups = call.integer("group", 1);
  if (groups < 1 || element_count(weight) == 0 || weight[0] % groups != 0) {
    fail("weight {} does not make {} groups", {weight, groups});
  }
  const Index inputs = transposed ? weight[0] : weight[1] * groups;
  const Index outputs = transposed ? weight[1] * groups : weight[0];
  if (call.channels() != inputs) {
    fail("input {} has {} channels but weight {} expects {}",
         {call.shape(), call.channels(), weight, inputs});
  }
  if (call[2] != kNone && call.shape(2) != Shape{outputs}) {
    fail("bias {} does not suit {} output channels", {call.shape(2), outputs});
  }
  if (transposed) transpose_window(call, spec);
  Value value = call.b.from(Kind::conv, call[0]);
  value.inputs = {call[0], call[1], call[2], kNone};
  value.shape[1] = outputs;
  slide(value, spec, {.groups = groups});
  return call.b.add(std::move(value));
}

Id pool(Call& call) {
  Builder& b = call.b;
  const Pooling pooling{.kind = call.variant<Pooling::Kind>(),
                        .count_padding = call.integer("count_include_pad") != 0,
                        .p = static_cast<double>(call.integer("p", 2))};
  if (pooling.p <= 0) fail("p must be above 0, got {}", {pooling.p});
  const DType exact = call.dtype() == DType::uint8 ? DType::float32 : DType::float64;
  Value value = b.from(Kind::pool, is_float(call.dtype()) ? call[0] : b.cast(call[0], exact));
  slide(value, window_spec(call, call.shape(), call.integers("kernel_shape")),
        {.pooling = pooling});
  if (call.wants(1)) {
    Value indices = value;
    indices.kind = Kind::pool_indices;
    indices.dtype = DType::int64;
    indices.mode = static_cast<int>(call.integer("storage_order"));
    call.give(1, b.add(std::move(indices)));
  }
  return b.cast(b.add(std::move(value)), call.dtype());
}

Id col2im(Call& call) {
  Builder& b = call.b;
  const Dims kernel = call.integers("block_shape", 2);
  const Index taps = element_count(kernel);
  if (call.rank() != 3 || taps == 0 || call.channels() % taps != 0) {
    fail("input {} does not hold blocks of {}", {call.shape(), kernel});
  }
  const Shape front = {call.shape()[0], call.channels() / taps};
  const Shape image = joined(front, call.integers("image_shape", 1));
  Value value = b.from(Kind::fold, call[0]);
  value.shape = image;
  slide(value, window_spec(call, image, kernel), {});
  value.inputs[0] = b.reshape(call[0], joined(joined(front, kernel), part(value.shape, 2)));
  value.shape = image;
  return b.add(std::move(value));
}

#define CONVKIT_WINDOW "strides:A dilations:A pads:I auto_pad:NOTSET|VALID|SAME_UPPER|SAME_LOWER"
#define CONVKIT_CONV CONVKIT_WINDOW " kernel_shape:A group:i"
#define CONVKIT_POOL CONVKIT_WINDOW " kernel_shape:A! ceil_mode:b"

constexpr auto kOperators = std::to_array<OperatorDefinition>({
    {"Conv", "ffF", CONVKIT_CONV, conv, 0},
    {"ConvTranspose", "ffF", CONVKIT_CONV " output_padding:A output_shape:I", conv, 1},
    {"MaxPool", "t", CONVKIT_POOL " storage_order:b", pool, variant(Pooling::Kind::max), 2},
    {"AveragePool", "f", CONVKIT_POOL " count_include_pad:b", pool,
     variant(Pooling::Kind::average)},
    {"LpPool", "f", CONVKIT_POOL " p:i", pool, variant(Pooling::Kind::lp)},
    {"Col2Im", "fkk", "strides:A dilations:A pads:I", col2im},
});

}  // namespace

std::span<const OperatorDefinition> window_operators() { return kOperators; }

}  // namespace convkit::detail::graph
