// From the public options of the window operators to the attributes of their primitives.
#pragma once

#include "convkit/conv.h"
#include "primitives/conv_spec.h"

namespace convkit::detail {

/// For the options of any convolution, forward or backward.
template <class Options>
ConvSpec conv_spec(ConvSpec::Kind kind, const Options& options) {
  ConvSpec spec = {
      .kind = kind,
      .layout = options.layout,
      .weight_layout = options.weight_layout,
      .algorithm = options.algorithm,
      .window = {
          .stride = options.stride, .padding = options.padding, .dilation = options.dilation}};
  if constexpr (requires { options.groups; }) spec.groups = options.groups;
  if constexpr (requires { options.output_size; }) {
    spec.window.output_padding = options.output_padding;
    spec.window.output_size = options.output_size;
  }
  return spec;
}

/// For the first step of a separable convolution.
template <class Options>
ConvSpec separable_spec(const Options& options) {
  ConvSpec spec = conv_spec(ConvSpec::Kind::depthwise, options);
  spec.weight_name = "depthwise";
  return spec;
}

Clamp clamp_for(Activation activation);

/// A tensor argument of a backward call, which may be absent, under its name in `wrt`.
struct Differentiable {
  Wrt name;
  const Tensor& tensor;
};
/// A bit for each of `arguments` whose gradient `wrt` asks for. It may name no absent one.
OperandSet wanted_gradients(const WrtSet& wrt, std::initializer_list<Differentiable> arguments);

}  // namespace convkit::detail
