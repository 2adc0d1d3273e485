#include "ops/conv_layer.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "conv/weight_gradient.h"
#include "window/tiling.h"

namespace convkit::detail {
namespace {

using Kind = ConvArguments::Kind;

/// The order of a weight's axes, with `s` for the spatial ones.
std::string_view axis_order(WeightLayout given, Layout layout, Kind kind) {
  static constexpr std::array<std::string_view, 6> kOrders = {"sio", "ois", "osi",
                                                              "soi", "ios", "iso"};
  if (given == WeightLayout::automatic) {
    const bool first = layout == Layout::channels_first;
    if (kind == Kind::transposed) return first ? "ios" : "soi";
    return first ? "ois" : "sio";
  }
  const auto index = static_cast<std::size_t>(given) - 1;
  if (index >= kOrders.size()) fail("weightLayout {} is not a layout", {static_cast<int>(given)});
  return kOrders[index];
}

/// A bias, or its gradient, as `[outputs]`.
View bias_vector(const View& bias, Index outputs) {
  if (bias.shape == Shape{outputs} || bias.shape == Shape{outputs, 1}) return bias.permuted({0});
  if (bias.shape == Shape{1, outputs}) return bias.permuted({1});
  fail("bias has shape {} but there are {} output channels", {bias.shape, outputs});
}

Index outputs_of(const Filter& filter) { return filter.groups() * filter.outputs(); }

/// Writes the gradient of a convolution's input: the adjoint convolution of `dy`.
void input_gradient(Engine& engine, const Filter& filter, Algorithm algorithm, const Window& window,
                    const View& dy, const View& dx) {
  Convolution({filter.weight.permuted({0, 1, 2, 3, 5, 4})}, algorithm)
      .run(engine, window.adjoint(), dy, dx);
}

}  // namespace

const char* ConvLayer::weight_name() const {
  return arguments_.kind == Kind::separable ? "depthwise" : "weight";
}

View ConvLayer::arranged(const View& weight, Kind kind, const char* name) const {
  if (weight.rank() < 3 || weight.rank() > kAxes + 2) {
    fail("{} {} must have 3, 4 or 5 axes: two for channels, and 1, 2 or 3 spatial ones",
         {name, weight.shape});
  }
  if (weight.size() == 0) fail("{} {} has an empty axis", {name, weight.shape});
  const std::size_t axes = weight.rank() - 2;
  const std::string_view letters =
      axis_order(arguments_.options.weight_layout, arguments_.options.layout, kind);
  const auto position = [&](char letter) {
    const std::size_t at = letters.find(letter);
    return at > letters.find('s') ? at + axes - 1 : at;
  };
  Dims order;
  append_spatial(order, position('s'), axes);
  order.push_back(static_cast<Index>(position('i')));
  order.push_back(static_cast<Index>(position('o')));
  const View view = weight.permuted(order);
  if (kind == Kind::depthwise || kind == Kind::separable) return view.split(3, view.shape[3]);

  const Index groups = arguments_.options.groups;
  if (groups < 1) fail("groups must be at least 1, got {}", {groups});
  const std::size_t shared = kind == Kind::transposed ? 3 : 4;
  if (view.shape[shared] % groups != 0) {
    fail("{} channels ({}) must be divisible by groups ({}); {} shape is {}",
         {shared == 3 ? "input" : "output", view.shape[shared], groups, name, weight.shape});
  }
  return shared == 3 ? view.split(3, groups) : view.split(4, groups).permuted({0, 1, 2, 4, 3, 5});
}

ConvLayer::ConvLayer(ConvArguments arguments) : arguments_(std::move(arguments)) {
  const ConvTransposeOptions& options = arguments_.options;
  const View& weight = float_view(arguments_.weight, weight_name());
  Filter first = {arranged(weight, arguments_.kind, weight_name())};
  spec_ = {.stride = options.stride,
           .padding = options.padding,
           .dilation = options.dilation,
           .transposed = arguments_.kind == Kind::transposed,
           .output_padding = options.output_padding,
           .output_size = options.output_size};
  for (std::size_t i = kAxes + 2 - weight.rank(); i < kAxes; ++i)
    spec_.kernel.push_back(first.weight.shape[i]);
  spec_.check();

  Filter second;
  if (arguments_.pointwise) {
    const View& pointwise = matching_view(arguments_.pointwise, "pointwise", weight, "depthwise");
    second.weight = arranged(pointwise, Kind::ordinary, "pointwise");
    if (pointwise.rank() != weight.rank() ||
        pointwise.size() != second.inputs() * second.outputs()) {
      fail("pointwise {} must have size 1 on each of the {} spatial axes",
           {pointwise.shape, spec_.kernel.size()});
    }
    if (second.inputs() != outputs_of(first)) {
      fail("depthwise {} gives {} channels but pointwise {} expects {}",
           {weight.shape, outputs_of(first), pointwise.shape, second.inputs()});
    }
  }
  Filter& last = arguments_.pointwise ? second : first;
  if (options.bias)
    last.bias =
        bias_vector(matching_view(options.bias, "bias", weight, weight_name()), outputs_of(last));
  if (options.activation != Activation::none) last.clamp.low = 0;
  if (options.activation == Activation::relu6) last.clamp.high = 6;
  first_.emplace(first, options.algorithm);
  if (arguments_.pointwise)
    second_.emplace(
        second, options.algorithm == Algorithm::winograd ? Algorithm::direct : options.algorithm);
}

const char* ConvLayer::likely_mend(const Shape& input, const ImageLayout& frame) const {
  const Filter& filter = first_->filter();
  const Shape& weight = arguments_.weight.shape();
  const Index channels = frame.channels();
  const Index as_pytorch = spec_.transposed ? weight[0] : weight[1] * arguments_.options.groups;
  const bool depthwise = arguments_.kind == Kind::depthwise || arguments_.kind == Kind::separable;
  if (!frame.channels_first() && input[input.size() - spec_.kernel.size() - 1] == as_pytorch)
    return "; for PyTorch tensors pass layout: 'channelsFirst'";
  if (frame.channels_first() && input.back() == filter.groups() * filter.inputs())
    return "; its channels seem to come last: pass layout: 'channelsLast'";
  if (depthwise && weight[1] == 1 && weight[0] % channels == 0)
    return "; PyTorch's depthwise weight goes to conv, with groups";
  if (arguments_.kind == Kind::ordinary && channels % filter.inputs() == 0)
    return "; for a grouped convolution check groups";
  return std::ranges::count(weight, channels) > 0 ? "; check weightLayout" : "";
}

ConvLayer::Call ConvLayer::resolve(const Shape& input) const {
  const ImageLayout frame(input, arguments_.options.layout, spec_.kernel.size());
  const Filter& filter = first_->filter();
  if (const Index expected = filter.groups() * filter.inputs(); frame.channels() != expected) {
    fail("input {} has {} channels but {} {} expects {}{}",
         {input, frame.channels(), weight_name(), arguments_.weight.shape(), expected,
          likely_mend(input, frame)});
  }
  const Window window = spec_.resolve(frame.size());
  return {frame, window,
          frame.output_shape(window, outputs_of((second_ ? *second_ : *first_).filter()))};
}

Algorithm ConvLayer::algorithm_for(const Engine& engine, const Shape& shape) const {
  element_count(shape);
  const Call call = resolve(shape);
  element_count(call.output);
  if (second_ && arguments_.options.algorithm == Algorithm::automatic) return Algorithm::direct;
  return first_->algorithm_for(engine, call.window, call.frame.batch());
}

Tensor ConvLayer::forward(Engine& engine, const Tensor& x, const Tensor& out) const {
  const View& input = matching_view(x, "input", view_of(arguments_.weight), weight_name());
  const auto [frame, window, shape] = resolve(input.shape);
  Tensor result =
      result_tensor(out, shape, input.dtype,
                    {&x, &arguments_.weight, &arguments_.pointwise, &arguments_.options.bias});
  if (second_) {
    first_->run_then(engine, window, *second_, frame.image(input), frame.image(view_of(result)));
  } else {
    first_->run(engine, window, frame.image(input), frame.image(view_of(result)));
  }
  return result;
}

SeparableConvGradients ConvLayer::backward(Engine& engine, const Tensor& gradient, const Tensor& x,
                                           const WrtSet& wrt) const {
  const View& input = matching_view(x, "input", view_of(arguments_.weight), weight_name());
  const auto [frame, window, shape] = resolve(input.shape);
  const View image = frame.image(input);
  View dy = frame.image(gradient_view(gradient, shape, input));
  const Algorithm algorithm = arguments_.options.algorithm;
  if (algorithm == Algorithm::xnnpack)
    fail(ErrorCode::unsupported, "algorithm 'xnnpack' has no gradients");
  SeparableConvGradients result;
  allocate_gradients(wrt, {{Wrt::input, x, result.input},
                           {arguments_.kind == Kind::separable ? Wrt::depthwise : Wrt::weight,
                            arguments_.weight, result.depthwise},
                           {Wrt::pointwise, arguments_.pointwise, result.pointwise},
                           {Wrt::bias, arguments_.options.bias, result.bias}});
  if (algorithm == Algorithm::winograd && !result.input) {
    fail(ErrorCode::unsupported,
         "algorithm 'winograd' serves the input's gradient, which wrt does not name");
  }
  if (result.bias) bias_gradient(engine, dy, bias_vector(view_of(result.bias), dy.shape[4]));

  Tensor middle;
  if (second_ && (result.pointwise || result.input || result.depthwise)) {
    // The result between the two steps, and then its gradient in the same memory.
    Shape between = dy.shape;
    between[4] = outputs_of(first_->filter());
    middle = allocate(between, compute_type(input.dtype));
    const Window identity = identity_window(extent_of(dy));
    if (result.pointwise) {
      first_->run(engine, window, image, view_of(middle));
      weight_gradient(engine, algorithm, identity, view_of(middle), dy,
                      arranged(view_of(result.pointwise), Kind::ordinary, ""));
    }
    if (result.input || result.depthwise)
      input_gradient(engine, second_->filter(), Algorithm::direct, identity, dy, view_of(middle));
    dy = view_of(middle);
  }
  if (result.input)
    input_gradient(engine, first_->filter(), algorithm, window, dy,
                   frame.image(view_of(result.input)));
  if (result.depthwise)
    weight_gradient(engine, algorithm, window, image, dy,
                    arranged(view_of(result.depthwise), arguments_.kind, ""));
  return result;
}

}  // namespace convkit::detail
