// Prepared convolutions: a primitive with its own copy of its weights, which it packs once.
#include <memory>
#include <utility>

#include "api/window_options.h"
#include "autodiff/recording.h"
#include "conv/convolution.h"
#include "core/copy.h"
#include "core/tensor_state.h"
#include "primitives/checks.h"
#include "primitives/conv.h"

namespace convkit {

using namespace detail;

struct detail::OperatorState {
  /// The eager operator's, for messages.
  const char* name;
  Context context;
  Conv conv;
  Tensor weight;
  /// With this, it is a separable convolution, and has a second step.
  Tensor pointwise;
  Tensor bias;
  std::optional<Convolution> first = {};
  std::optional<Convolution> second = {};

  [[nodiscard]] Geometry resolve(const Shape& input) const {
    Geometry geometry = conv.spec.resolve(input, weight.shape(), first->filter());
    if (second) {
      geometry.output = geometry.images.output_shape(geometry.window, outputs_of(second->filter()));
    }
    return geometry;
  }
};

namespace {

Operator prepare(const char* name, const char* run_name, const Conv& conv, Inputs tensors,
                 const Tensor& out, Context& context) {
  return entry(name, context, [&](Engine& engine) {
    refuse_while_recording("a prepared operator");
    if (out) fail("out is an argument of run, not an option here");
    const auto own = [&](const Tensor& x) {
      return x ? copy_of(engine, view_of(x), x.dtype()) : x;
    };
    const std::shared_ptr<OperatorState> state(new OperatorState{
        run_name, context, conv, own(tensors[0]), own(tensors[1]), own(tensors[2])});
    const ConvSpec& spec = state->conv.spec;
    if (state->pointwise) {
      const SeparableConv both(spec, conv.clamp);
      const auto [first, second] =
          both.filters_of(ViewsOf({{}, state->weight, state->pointwise, state->bias}));
      state->first.emplace(first, spec.algorithm);
      state->second.emplace(second, both.pointwise_spec().algorithm);
    } else {
      state->first.emplace(state->conv.filter_of(ViewsOf({{}, state->weight, state->bias})),
                           spec.algorithm);
    }
    Operator result;
    Access::state(result) = state;
    return result;
  });
}

template <class Options>
Operator prepare(const char* name, const char* run_name, const ConvSpec& spec, const Tensor& weight,
                 const Tensor& pointwise, const Options& options, Context& context) {
  return prepare(name, run_name, Conv(spec, clamp_for(options.activation)),
                 {weight, pointwise, options.bias}, options.out, context);
}

const OperatorState& prepared(const Operator& handle) {
  if (!Access::state(handle)) fail("the operator is empty: make one with prepare_conv or its like");
  return *Access::state(handle);
}

/// Within a trace it is an ordinary convolution.
Tensor run_traced(Eager b, const OperatorState& state, const Tensor& x, const Tensor& out) {
  if (!state.pointwise) return b.apply_into(Conv(state.conv), {x, state.weight, state.bias}, out);
  return b.apply_into(SeparableConv(state.conv.spec, state.conv.clamp),
                      {x, state.weight, state.pointwise, state.bias}, out);
}

Tensor run_on(const OperatorState& state, const Tensor& x, const Tensor& out,
              const Context& context) {
  return entry(state.name, context, [&](Engine& engine) {
    if (Recording* recording = active_recording()) {
      if (recording->differentiates()) refuse_while_recording("a prepared operator");
      return run_traced(Eager(engine, recording), state, x, out);
    }
    const View& input =
        matching_view(x, "input", view_of(state.weight), state.conv.spec.weight_name);
    const auto [images, window, shape] = state.resolve(input.shape);
    if (out) claim_out(out, {input.dtype, shape}, std::span(&x, 1));
    Tensor y = out ? out : allocate(shape, input.dtype);
    const View from = images.image(input);
    const View to = images.image(view_of(y));
    if (state.second) {
      state.first->run_then(engine, window, *state.second, from, to);
    } else {
      state.first->run(engine, window, from, to);
    }
    return y;
  });
}

}  // namespace

Tensor Operator::run(const Tensor& x, const Tensor& out) const {
  return run_on(prepared(*this), x, out, prepared(*this).context);
}

Tensor Operator::run(const Tensor& x, const Tensor& out, Context& context) const {
  return run_on(prepared(*this), x, out, context);
}

Algorithm Operator::algorithm_for(const Shape& shape) const {
  const OperatorState& state = prepared(*this);
  return entry("algorithmFor", state.context, [&](Engine& engine) {
    element_count(shape);
    const Geometry geometry = state.resolve(shape);
    element_count(geometry.output);
    if (state.second && state.conv.spec.algorithm == Algorithm::automatic) return Algorithm::direct;
    const bool is_planar = geometry.images.channels_first() && geometry.window.taps() > 1;
    if (is_planar && state.first->keeps_planes(engine, geometry.window)) return Algorithm::winograd;
    return state.first->choose(engine, geometry.window, geometry.images.batch()).algorithm;
  });
}

Operator prepare_conv(const Tensor& weight, const ConvOptions& options, Context& context) {
  return prepare("prepareConv", "conv", conv_spec(ConvSpec::Kind::ordinary, options), weight, {},
                 options, context);
}

Operator prepare_conv_transpose(const Tensor& weight, const ConvTransposeOptions& options,
                                Context& context) {
  return prepare("prepareConvTranspose", "convTranspose",
                 conv_spec(ConvSpec::Kind::transposed, options), weight, {}, options, context);
}

Operator prepare_depthwise_conv(const Tensor& weight, const DepthwiseConvOptions& options,
                                Context& context) {
  return prepare("prepareDepthwiseConv", "depthwiseConv",
                 conv_spec(ConvSpec::Kind::depthwise, options), weight, {}, options, context);
}

Operator prepare_separable_conv(const Tensor& depthwise, const Tensor& pointwise,
                                const SeparableConvOptions& options, Context& context) {
  return prepare("prepareSeparableConv", "separableConv", separable_spec(options), depthwise,
                 pointwise, options, context);
}

}  // namespace convkit
