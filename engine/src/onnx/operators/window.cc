// ONNX's operators with a sliding window: convolutions, pools and Col2Im.
#include <algorithm>

#include "core/tensor_state.h"
#include "onnx/operators/window.h"
#include "primitives/conv.h"
#include "primitives/pool.h"
#include "primitives/unfold.h"
#include "window/on_backend.h"

namespace convkit::detail::onnx {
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

/// PyTorch's dynamo exporter sometimes gives a layer without a bias one zero for each input
/// channel, and ONNX Runtime accepts that.
bool has_misshapen_zero_bias(const Call& call) {
  if (!call[2] || call.shape(2) == part(call.shape(1), 0, 1) || !call.b.is_constant(call[2])) {
    return false;
  }
  return call.shape(2) == part(call.shape(), 1, 2) &&
         std::ranges::all_of(call.b.reals(call[2]), [](double term) { return term == 0; });
}

/// The model's own algorithm comes first. A file that names XNNPACK must still run without it.
Algorithm algorithm_of(const Call& call, DType dtype) {
  const Algorithm asked = call.lowering.network.algorithm;
  if (asked != Algorithm::automatic) return call.b.prefers_xnnpack ? Algorithm::automatic : asked;
  const bool is_missing =
      call.node.algorithm == Algorithm::xnnpack && backend_lacks(call.b.engine(), dtype) != nullptr;
  return is_missing ? Algorithm::direct : call.node.algorithm;
}

Value conv(Call& call) {
  return convolve(call, call[0], call[1], has_misshapen_zero_bias(call) ? Value() : call[2]);
}

Value conv_transpose(Call& call) { return convolve(call, call[0], call[1], call[2], true); }

template <Pooling::Kind kKind>
Value pool(Call& call) {
  Builder& b = call.b;
  const Pool primitive = pool_of(call, kKind, call.shape());
  const Value x = b.cast(call[0], holding_float_type(call.dtype()));
  if (call.wants(1)) {
    call.give(1, b.apply(PoolIndices(primitive, call.integer("storage_order") != 0), {x}));
  }
  return b.cast(b.apply(primitive, {x}), call.dtype());
}

Value col2im(Call& call) {
  const Dims kernel = call.integers("block_shape", 2);
  const Index taps = element_count(kernel);
  if (call.rank() != 3 || taps == 0 || call.channels() % taps != 0) {
    fail("input {} does not hold blocks of {}", {call.shape(), kernel});
  }
  const Dims size = call.integers("image_shape", 1);
  const Shape image = joined({call.shape()[0], call.channels() / taps}, size);
  const WindowSpec window = window_spec(call, image, kernel);
  const Value images = make_placeholder(image, call.dtype(), 0);
  const Shape columns = Unfold(Layout::channels_first, window).infer(ViewsOf({images}))[0].shape;
  return call.b.apply(Fold(Layout::channels_first, window, size),
                      {call.b.reshape(call[0], columns)});
}

constexpr OperatorDefinition kWindowOperators[] = {
    {"Conv",
     conv,
     {in::floating("X"), in::floating("W"), in::optional(in::floating("B"))},
     {kStrides, kDilations, kPads, kAutoPad, kKernelShape, kGroup}},
    {"ConvTranspose",
     conv_transpose,
     {in::floating("X"), in::floating("W"), in::optional(in::floating("B"))},
     {kStrides, kDilations, kPads, kAutoPad, kKernelShape, kGroup, attr::per_axis("output_padding"),
      attr::integers("output_shape")}},
    {"MaxPool",
     pool<Pooling::Kind::max>,
     {in::typed("X")},
     {kStrides, kDilations, kPads, kAutoPad, attr::required(kKernelShape), kCeilMode,
      attr::flag("storage_order")},
     2},
    {"AveragePool",
     pool<Pooling::Kind::average>,
     {in::floating("X")},
     {kStrides, kDilations, kPads, kAutoPad, attr::required(kKernelShape), kCeilMode,
      attr::flag("count_include_pad")}},
    {"LpPool",
     pool<Pooling::Kind::lp>,
     {in::floating("X")},
     {kStrides, kDilations, kPads, kAutoPad, attr::required(kKernelShape), kCeilMode,
      attr::integer("p")}},
    {"Col2Im",
     col2im,
     {in::floating("input"), in::known("image_shape"), in::known("block_shape")},
     {kStrides, kDilations, kPads}},
};

}  // namespace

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

Value convolve(const Call& call, const Value& x, const Value& weight, const Value& bias,
               bool transposed) {
  ConvSpec spec = {.kind = transposed ? ConvSpec::Kind::transposed : ConvSpec::Kind::ordinary,
                   .layout = Layout::channels_first,
                   .groups = call.integer("group", 1),
                   .algorithm = algorithm_of(call, x.dtype()),
                   .window = window_spec(call, x.shape(), part(weight.shape(), 2)),
                   .gives_hints = false,
                   .prefers_xnnpack = call.b.prefers_xnnpack};
  if (transposed) transpose_window(call, spec.window);
  return call.b.apply(Conv(spec), {x, weight, bias});
}

Pool pool_of(const Call& call, Pooling::Kind kind, const Shape& input) {
  const Pooling pooling = {.kind = kind,
                           .count_padding = call.integer("count_include_pad") != 0,
                           .p = static_cast<double>(call.integer("p", 2)),
                           .prefers_xnnpack = call.b.prefers_xnnpack};
  return {pooling, Layout::channels_first, window_spec(call, input, call.integers("kernel_shape"))};
}

OperatorTable window_operators() { return kWindowOperators; }

}  // namespace convkit::detail::onnx
