// Prepared convolutions: a layer that owns a copy of its weights.
#include <memory>
#include <utility>

#include "convkit/conv.h"
#include "core/copy.h"
#include "ops/conv_layer.h"

namespace convkit {

using namespace detail;

struct detail::OperatorState {
  OperatorState(const char* its_name, ConvArguments arguments, const Context& its_context)
      : name(its_name), context(its_context), layer(std::move(arguments)) {}

  /// The eager operator's, for messages.
  const char* name;
  Context context;
  ConvLayer layer;
};

namespace {

using Kind = ConvArguments::Kind;

Operator prepare(const char* name, const char* run_name, ConvArguments arguments,
                 Context& context) {
  return entry(name, context, [&](Engine& engine) {
    refuse_while_recording("a prepared operator");
    if (arguments.options.out) fail("out is an argument of run, not an option here");
    for (Tensor* tensor : {&arguments.weight, &arguments.pointwise, &arguments.options.bias}) {
      if (*tensor) *tensor = copy_of(engine, view_of(*tensor), tensor->dtype());
    }
    Operator result;
    Access::state(result) =
        std::make_shared<const OperatorState>(run_name, std::move(arguments), context);
    return result;
  });
}

const OperatorState& prepared(const Operator& handle) {
  if (!Access::state(handle)) fail("the operator is empty: make one with prepare_conv or its like");
  return *Access::state(handle);
}

Tensor run_on(const OperatorState& state, const Tensor& x, const Tensor& out,
              const Context& context) {
  return entry(state.name, context, [&](Engine& engine) {
    refuse_while_recording("a prepared operator");
    return state.layer.forward(engine, x, out);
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
  return entry("algorithmFor", state.context,
               [&](Engine& engine) { return state.layer.algorithm_for(engine, shape); });
}

Operator prepare_conv(const Tensor& weight, const ConvOptions& options, Context& context) {
  return prepare("prepareConv", "conv", conv_arguments(Kind::ordinary, weight, {}, options),
                 context);
}

Operator prepare_conv_transpose(const Tensor& weight, const ConvTransposeOptions& options,
                                Context& context) {
  return prepare("prepareConvTranspose", "convTranspose",
                 conv_arguments(Kind::transposed, weight, {}, options), context);
}

Operator prepare_depthwise_conv(const Tensor& weight, const DepthwiseConvOptions& options,
                                Context& context) {
  return prepare("prepareDepthwiseConv", "depthwiseConv",
                 conv_arguments(Kind::depthwise, weight, {}, options), context);
}

Operator prepare_separable_conv(const Tensor& depthwise, const Tensor& pointwise,
                                const SeparableConvOptions& options, Context& context) {
  return prepare("prepareSeparableConv", "separableConv",
                 conv_arguments(Kind::separable, depthwise, pointwise, options), context);
}

}  // namespace convkit
