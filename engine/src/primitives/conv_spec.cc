#include "primitives/conv_spec.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "core/axes.h"
#include "primitives/checks.h"

namespace convkit::detail {
namespace {

/// The order of a weight's axes, with `s` for the spatial ones.
std::string_view axis_order(WeightLayout given, Layout layout, ConvSpec::Kind kind) {
  static constexpr std::array<std::string_view, 6> kOrders = {"sio", "ois", "osi",
                                                              "soi", "ios", "iso"};
  if (given == WeightLayout::automatic) {
    const bool first = layout == Layout::channels_first;
    if (kind == ConvSpec::Kind::transposed) return first ? "ios" : "soi";
    return first ? "ois" : "sio";
  }
  const auto index = static_cast<std::size_t>(given) - 1;
  if (index >= kOrders.size()) fail("weightLayout {} is not a layout", {static_cast<int>(given)});
  return kOrders[index];
}

/// What the caller most likely meant, for an input whose channels do not suit the weight.
const char* channel_hint(const ConvSpec& spec, const Shape& input, const ImageLayout& images,
                         const Shape& weight, const Filter& filter) {
  const Index channels = images.channels();
  const Index as_pytorch =
      spec.kind == ConvSpec::Kind::transposed ? weight[0] : weight[1] * spec.groups;
  if (!images.channels_first() && input[input.size() - (weight.size() - 2) - 1] == as_pytorch) {
    return "; for PyTorch tensors pass layout: 'channelsFirst'";
  }
  if (images.channels_first() && input.back() == filter.groups() * filter.inputs()) {
    return "; its channels seem to come last: pass layout: 'channelsLast'";
  }
  if (spec.kind == ConvSpec::Kind::depthwise && weight[1] == 1 && weight[0] % channels == 0) {
    return "; PyTorch's depthwise weight goes to conv, with groups";
  }
  if (spec.kind == ConvSpec::Kind::ordinary && channels % filter.inputs() == 0) {
    return "; for a grouped convolution check groups";
  }
  return std::ranges::count(weight, channels) > 0 ? "; check weightLayout" : "";
}

}  // namespace

View ConvSpec::arranged(const View& weight) const {
  if (weight.rank() < 3 || weight.rank() > kAxes + 2) {
    fail("{} {} must have 3, 4 or 5 axes: two for channels, and 1, 2 or 3 spatial ones",
         {weight_name, weight.shape});
  }
  if (weight.size() == 0) fail("{} {} has an empty axis", {weight_name, weight.shape});
  const std::size_t axes = weight.rank() - 2;
  const Dims own = weight_axes(axes);
  Dims order;
  append_spatial(order, static_cast<std::size_t>(own[2]), axes);
  order.push_back(own[1]);
  order.push_back(own[0]);
  const View view = weight.permuted(order);
  if (kind == ConvSpec::Kind::depthwise) return view.split(3, view.shape[3]);

  if (groups < 1) fail("groups must be at least 1, got {}", {groups});
  const std::size_t shared = kind == ConvSpec::Kind::transposed ? 3 : 4;
  if (view.shape[shared] % groups != 0) {
    fail("{} channels ({}) must be divisible by groups ({}); {} shape is {}",
         {shared == 3 ? "input" : "output", view.shape[shared], groups, weight_name, weight.shape});
  }
  return shared == 3 ? view.split(3, groups) : view.split(4, groups).permuted({0, 1, 2, 4, 3, 5});
}

Dims ConvSpec::weight_axes(std::size_t axes) const {
  const std::string_view letters = axis_order(weight_layout, layout, kind);
  const auto position = [&](char letter) {
    const std::size_t at = letters.find(letter);
    return static_cast<Index>(at > letters.find('s') ? at + axes - 1 : at);
  };
  Dims order = {position('o'), position('i')};
  for (Index axis = position('s'); order.size() < axes + 2; ++axis) order.push_back(axis);
  return order;
}

Filter ConvSpec::check_weight(const View& weight) const {
  check_float(weight, weight_name);
  const Filter filter = {arranged(weight)};
  window_for(weight.shape, filter).check();
  return filter;
}

WindowSpec ConvSpec::window_for(const Shape& weight, const Filter& filter) const {
  WindowSpec result = window;
  result.kernel = part(filter.weight.shape, kAxes + 2 - weight.size(), kAxes);
  result.transposed = kind == ConvSpec::Kind::transposed;
  return result;
}

Geometry ConvSpec::resolve(const Shape& input, const Shape& weight, const Filter& filter) const {
  const WindowSpec own = window_for(weight, filter);
  const ImageLayout images(input, layout, own.kernel.size());
  if (const Index expected = filter.groups() * filter.inputs(); images.channels() != expected) {
    fail("input {} has {} channels but {} {} expects {}{}",
         {input, images.channels(), weight_name, weight, expected,
          gives_hints ? channel_hint(*this, input, images, weight, filter) : ""});
  }
  const Window resolved = own.resolve(images.size());
  return {images, resolved, images.output_shape(resolved, outputs_of(filter))};
}

View bias_vector(const View& bias, Index outputs) {
  if (bias.shape == Shape{outputs} || bias.shape == Shape{outputs, 1}) return bias.permuted({0});
  if (bias.shape == Shape{1, outputs}) return bias.permuted({1});
  fail("bias has shape {} but there are {} output channels", {bias.shape, outputs});
}

}  // namespace convkit::detail
