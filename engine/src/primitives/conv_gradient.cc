// The gradients of a convolution's input, weight and bias.
#include "conv/weight_gradient.h"
#include "primitives/backward.h"
#include "primitives/conv.h"

namespace convkit::detail {
namespace {

/// Its inputs are `dy` and `x`.
struct WeightGradient final : PrimitiveOf<WeightGradient> {
  static constexpr char kName[] = "ConvWeightGradient";
  WeightGradient(const ConvSpec& spec, const Shape& weight) : spec(spec), weight(weight) {}
  CONVKIT_RESOLVING_RULES(WeightGradient);
  [[nodiscard]] Saved saved(OperandSet) const override { return {}; }
  [[nodiscard]] LayoutRule layout(Views) const override {
    return {LayoutRule::Result::row_major, geometry.images.rule().channel_axis};
  }

  ConvSpec spec;
  Shape weight;
  Geometry geometry;
};

Types WeightGradient::resolve(Views inputs) {
  const View& x = inputs[1];
  geometry =
      spec.resolve(x.shape, weight, spec.check_weight(View::dense(nullptr, x.dtype, weight)));
  return {{x.dtype, weight}};
}

void WeightGradient::eval(Engine& engine, Views inputs, Views outputs) const {
  weight_gradient(engine, spec.algorithm, geometry.window, geometry.images.image(inputs[1]),
                  geometry.images.image(inputs[0]), spec.arranged(outputs[0]));
}

void WeightGradient::vjp(Backward& back) const { back.refuse(); }

struct BiasGradient final : PrimitiveOf<BiasGradient> {
  static constexpr char kName[] = "ConvBiasGradient";
  BiasGradient(const ImageLayout& images, const Shape& bias) : images(images), bias(bias) {}

  [[nodiscard]] Types infer(Views inputs) const override { return {{inputs[0].dtype, bias}}; }
  void eval(Engine& engine, Views inputs, Views outputs) const override {
    bias_gradient(engine, images.image(inputs[0]), bias_vector(outputs[0], outputs[0].size()));
  }
  void vjp(Backward& back) const override { back.refuse(); }
  [[nodiscard]] Saved saved(OperandSet) const override { return {}; }
  [[nodiscard]] LayoutRule layout(Views) const override {
    return {LayoutRule::Result::row_major, images.rule().channel_axis};
  }

  ImageLayout images;
  Shape bias;
};

}  // namespace

ConvSpec for_gradients(ConvSpec spec) {
  if (spec.algorithm != Algorithm::direct) spec.algorithm = Algorithm::automatic;
  spec.prefers_xnnpack = false;
  return spec;
}

// It is a convolution itself, so a plan packs its frozen weights and fuses what follows it.
Value conv_input_gradient(Builder& b, const ConvSpec& spec, const Value& dy, const Shape& input,
                          const Value& weight, const Value& factors) {
  Conv adjoint(spec);
  adjoint.adjoint_of = input;
  return b.apply(adjoint, {dy, weight, {}, factors ? b.permute(factors, {0, 2, 1}) : factors});
}

Value conv_weight_gradient(Builder& b, const ConvSpec& spec, const Value& dy, const Value& x,
                           const Shape& weight) {
  return b.apply(WeightGradient(spec, weight), {dy, x});
}

Value conv_bias_gradient(Builder& b, const ImageLayout& images, const Value& dy,
                         const Shape& bias) {
  return b.apply(BiasGradient(images, bias), {dy});
}

}  // namespace convkit::detail
