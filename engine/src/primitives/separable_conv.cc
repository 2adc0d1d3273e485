#include "conv/convolution.h"
#include "primitives/backward.h"
#include "primitives/conv.h"

namespace convkit::detail {

ConvSpec SeparableConv::pointwise_spec() const {
  const bool transforms = spec.algorithm == Algorithm::winograd || spec.algorithm == Algorithm::fft;
  return {.layout = spec.layout,
          .weight_layout = spec.weight_layout,
          .algorithm = transforms ? Algorithm::direct : spec.algorithm,
          .weight_name = "pointwise"};
}

std::array<Filter, 2> SeparableConv::filters_of(Views inputs) const {
  const View& depthwise = inputs.required(1, spec.weight_name);
  const Filter first = spec.check_weight(depthwise);
  const View& pointwise = inputs.matching(2, "pointwise", depthwise, spec.weight_name);
  Filter second = {.weight = pointwise_spec().arranged(pointwise), .clamp = clamp};
  if (pointwise.rank() != depthwise.rank() ||
      pointwise.size() != second.inputs() * second.outputs()) {
    fail("pointwise {} must have size 1 on each of the {} spatial axes",
         {pointwise.shape, depthwise.rank() - 2});
  }
  if (second.inputs() != outputs_of(first)) {
    fail("depthwise {} gives {} channels but pointwise {} expects {}",
         {depthwise.shape, outputs_of(first), pointwise.shape, second.inputs()});
  }
  if (inputs.has(3)) {
    second.bias =
        bias_vector(inputs.matching(3, "bias", depthwise, spec.weight_name), outputs_of(second));
  }
  return {first, second};
}

Types SeparableConv::resolve(Views inputs) {
  const View& x = inputs.floating(0);
  const std::array<Filter, 2> filters = filters_of(inputs);
  inputs.matching(0, "input", inputs[1], spec.weight_name);
  spec.window = spec.window_for(inputs[1].shape, filters[0]);
  geometry = spec.resolve(x.shape, inputs[1].shape, filters[0]);
  geometry.output = geometry.images.output_shape(geometry.window, outputs_of(filters[1]));
  return {{x.dtype, geometry.output}};
}

void SeparableConv::eval(Engine& engine, Views inputs, Views outputs) const {
  const auto [first, second] = filters_of(inputs);
  Convolution depthwise(first, spec.algorithm);
  Convolution pointwise(second, pointwise_spec().algorithm);
  depthwise.runs_once = pointwise.runs_once = true;
  depthwise.run_then(engine, geometry.window, pointwise, geometry.images.image(inputs[0]),
                     geometry.images.image(outputs[0]));
}

Saved SeparableConv::saved(OperandSet /*wanted*/) const {
  return {0b111, clamp == Clamp{} ? 0U : 1U};
}

void SeparableConv::vjp(Backward& back) const {
  const Value dy = unclamped_gradient(back, clamp);
  if (back.wants(3)) back.give(3, conv_bias_gradient(back.b, geometry.images, dy, back.shape(3)));
  OperandSet wanted = 0;
  for (std::size_t i = 0; i < 3; ++i) wanted |= back.wants(i) ? operand_bit(i) : 0;
  std::array<Value, 3> gradients =
      separable_gradients(back.b, SeparableConv(for_gradients(spec), {}), dy,
                          {back.input(0), back.input(1), back.input(2)}, wanted);
  for (std::size_t i = 0; i < 3; ++i) back.give(i, std::move(gradients[i]));
}

std::array<Value, 3> separable_gradients(Builder& b, const SeparableConv& conv, const Value& dy,
                                         Inputs inputs, OperandSet wanted) {
  std::array<Value, 3> gradients;
  if (wanted == 0) return gradients;
  // The tensor between the two steps is not rounded to 16 bits.
  const auto wide = [&](const Value& x) { return b.cast(x, compute_type(x.dtype())); };
  const Value x = wide(inputs[0]);
  const Value depthwise = wide(inputs[1]);
  const Value pointwise = wide(inputs[2]);
  const Value outer = wide(dy);
  const Conv first(conv.spec);
  const Shape middle = first.infer(ViewsOf({x, depthwise}))[0].shape;
  ConvSpec second = conv.pointwise_spec();
  if ((wanted & operand_bit(2)) != 0) {
    gradients[2] =
        conv_weight_gradient(b, second, outer, b.apply(first, {x, depthwise}), pointwise.shape());
  }
  if ((wanted & ~operand_bit(2)) != 0) {
    second.algorithm = Algorithm::direct;
    const Value inner = conv_input_gradient(b, second, outer, middle, pointwise);
    if ((wanted & operand_bit(1)) != 0) {
      gradients[1] = conv_weight_gradient(b, conv.spec, inner, x, depthwise.shape());
    }
    if ((wanted & operand_bit(0)) != 0) {
      gradients[0] = conv_input_gradient(b, conv.spec, inner, x.shape(), depthwise);
    }
  }
  for (Value& gradient : gradients) {
    if (gradient) gradient = b.cast(gradient, dy.dtype());
  }
  return gradients;
}

}  // namespace convkit::detail
