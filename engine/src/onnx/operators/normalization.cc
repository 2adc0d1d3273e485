// ONNX's normalisations.
#include "onnx/operators/call.h"
#include "primitives/normalize.h"

namespace convkit::detail::onnx {
namespace {

using Op = ElementOp;

/// With constant statistics it is one multiply-add, which a convolution before it absorbs.
Value constant_batch_norm(Call& call, const Shape& each) {
  Builder& b = call.b;
  const auto input = [&](std::size_t place) { return b.reshape(call[place], each); };
  const Value deviation = b.map(Op::sqrt, b.map(Op::add, input(4), call.real("epsilon", 1e-5)));
  const Value factor = b.map(Op::div, input(1), deviation);
  const Value scaled_mean = b.map(Op::mul, input(3), factor);
  return b.map(Op::mul_add, call[0], factor, b.map(Op::sub, input(2), scaled_mean));
}

Value batch_norm(Call& call) {
  Builder& b = call.b;
  const Shape& shape = call.shape();
  const Index channels = call.channels();
  const bool spatial = call.integer("spatial", 1) != 0;
  const Shape each = spatial ? joined({channels}, repeated(call.rank() - 2, 1)) : part(shape, 1);
  Training* training = call.lowering.training;
  bool is_constant = training == nullptr;
  for (std::size_t place = 1; place <= 4; ++place)
    is_constant = is_constant && b.is_constant(call[place]);
  if (is_constant) return constant_batch_norm(call, each);

  const Index count = element_count(each);
  Values inputs = {spatial ? call[0] : b.reshape(call[0], {shape[0], count})};
  for (std::size_t place = 1; place <= 4; ++place)
    inputs.push_back(b.reshape(call[place], {count}));
  const Values outputs =
      b.apply_all(Normalize::batch(Layout::channels_first, call.real("epsilon", 1e-5)),
                  Inputs(inputs).first(training != nullptr ? 3 : 5));
  if (training != nullptr) {
    const std::array<Value, 2> updated = running_statistics(
        b, inputs[0], outputs[1], inputs[3], inputs[4], 1 - call.real("momentum", 0.9));
    for (std::size_t i = 0; i < 2; ++i) {
      training->updates.emplace_back(call.node.inputs[3 + i],
                                     b.reshape(updated[i], call.shape(3 + i)));
    }
  }
  return b.reshape(outputs[0], shape);
}

/// Also instance normalisation, which names no groups.
Value group_norm(Call& call) {
  Builder& b = call.b;
  const Index channels = call.channels();
  const Index groups = call.integer("num_groups", channels);
  if (groups < 1 || channels % groups != 0) {
    fail("{} channels do not make {} groups", {channels, groups});
  }
  Values inputs = {call[0]};
  for (const std::size_t place : {1U, 2U}) {
    Value factors = call[place];
    // Opset 18 has one for each group.
    if (factors.shape() == Shape{groups} && groups != channels) {
      factors = b.broadcast(b.reshape(factors, {groups, 1}), {groups, channels / groups});
    }
    inputs.push_back(b.reshape(factors, {channels}));
  }
  return b.apply(Normalize::group(Layout::channels_first, groups, call.real("epsilon", 1e-5)),
                 inputs);
}

Value layer_norm(Call& call) {
  Builder& b = call.b;
  const Dims axes = part(identity_axes(call.rank()), call.axis(-1));
  const double epsilon = call.real("epsilon", 1e-5);
  if (call.wants(1) || call.wants(2)) {
    const Value mean = b.reduce(Reduction::mean, call[0], axis_bits(axes));
    const Value centred = b.map(Op::sub, call[0], mean);
    const Value variance =
        b.reduce(Reduction::mean, b.map(Op::mul, centred, centred), axis_bits(axes));
    const Value deviation = b.map(Op::sqrt, b.map(Op::add, variance, epsilon));
    call.give(1, b.cast(mean, DType::float32));
    call.give(2, b.cast(b.map(Op::reciprocal, deviation), DType::float32));
  }
  return b.apply(Normalize::layer(axes, epsilon), {call[0], call[1], call[2]});
}

Value local_norm(Call& call) {
  return local_response_norm(call.b, call[0], call.integer("size"), call.real("alpha", 1e-4),
                             call.real("beta", 0.75), call.real("bias", 1));
}

constexpr AttributeRule kEpsilon = attr::real("epsilon");
constexpr AttributeRule kStashType = attr::only("stash_type", 1);

constexpr OperatorDefinition kOperators[] = {
    {"BatchNormalization",
     batch_norm,
     {in::floating("X"), in::floating("scale"), in::floating("B"), in::statistic("input_mean"),
      in::statistic("input_var")},
     {kEpsilon, attr::real("momentum"), attr::flag("spatial"), attr::only("training_mode", 0)}},
    {"InstanceNormalization",
     group_norm,
     {in::floating("input"), in::floating("scale"), in::floating("B")},
     {kEpsilon}},
    {"GroupNormalization",
     group_norm,
     {in::floating("X"), in::floating("scale"), in::floating("bias")},
     {kEpsilon, attr::required(attr::integer("num_groups")), kStashType}},
    {"LayerNormalization",
     layer_norm,
     {in::floating("X"), in::floating("Scale"), in::optional(in::floating("B"))},
     {attr::integer("axis"), kEpsilon, kStashType},
     3},
    {"LRN",
     local_norm,
     {in::floating("X")},
     {attr::real("alpha"), attr::real("beta"), attr::real("bias"),
      attr::required(attr::integer("size"))}},
};

}  // namespace

OperatorTable normalization_operators() { return kOperators; }

}  // namespace convkit::detail::onnx
