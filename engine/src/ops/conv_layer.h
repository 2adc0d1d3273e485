// The four kinds of convolution as one checked description, for eager calls, prepared operators and
// gradients alike.
#pragma once

#include <optional>

#include "conv/convolution.h"
#include "convkit/conv.h"
#include "ops/window_call.h"

namespace convkit::detail {

/// The weights and options of any convolution.
struct ConvArguments {
  enum class Kind { ordinary, transposed, depthwise, separable };

  Kind kind;
  /// Of a separable convolution, the depthwise one.
  Tensor weight;
  Tensor pointwise;
  /// The options of this kind are the widest.
  ConvTransposeOptions options;
};

template <class Options>
ConvArguments conv_arguments(ConvArguments::Kind kind, const Tensor& weight,
                             const Tensor& pointwise, const Options& given) {
  ConvArguments result = {kind,
                          weight,
                          pointwise,
                          {.layout = given.layout,
                           .bias = given.bias,
                           .stride = given.stride,
                           .padding = given.padding,
                           .dilation = given.dilation,
                           .weight_layout = given.weight_layout,
                           .algorithm = given.algorithm}};
  if constexpr (requires { given.groups; }) result.options.groups = given.groups;
  if constexpr (requires { given.output_size; }) {
    result.options.output_padding = given.output_padding;
    result.options.output_size = given.output_size;
  }
  if constexpr (requires { given.out; }) {
    result.options.activation = given.activation;
    result.options.out = given.out;
  }
  return result;
}

class ConvLayer {
 public:
  /// Checks all that does not depend on the input.
  explicit ConvLayer(ConvArguments arguments);

  [[nodiscard]] const ConvArguments& arguments() const { return arguments_; }
  [[nodiscard]] Algorithm algorithm_for(const Engine& engine, const Shape& shape) const;
  Tensor forward(Engine& engine, const Tensor& x, const Tensor& out) const;
  /// `depthwise` is the gradient of `ConvArguments::weight`. The activation is ignored.
  [[nodiscard]] SeparableConvGradients backward(Engine& engine, const Tensor& gradient,
                                                const Tensor& x, const WrtSet& wrt) const;

 private:
  struct Call {
    ImageLayout frame;
    Window window;
    Shape output;
  };
  [[nodiscard]] Call resolve(const Shape& input) const;
  /// For an input whose channels do not suit the weight.
  [[nodiscard]] const char* likely_mend(const Shape& input, const ImageLayout& frame) const;
  [[nodiscard]] const char* weight_name() const;
  /// A weight, or its gradient, with the axes of `Filter::weight`.
  [[nodiscard]] View arranged(const View& weight, ConvArguments::Kind kind, const char* name) const;

  ConvArguments arguments_;
  WindowSpec spec_;
  std::optional<Convolution> first_;
  std::optional<Convolution> second_;
};

}  // namespace convkit::detail
