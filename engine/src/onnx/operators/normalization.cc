// ONNX's normalisations.
#include <algorithm>

#include "onnx/operators/definition.h"
#include "primitives/normalize.h"

namespace convkit::detail::onnx {
namespace {

using Op = ElementOp;

/// An input after the first, in the first one's type, from which opset 15 lets it differ.
Value parameter(Call& call, std::size_t place, const Shape& shape) {
  return call.b.reshape(call.b.cast(call[place], call.dtype()), shape);
}

/// With constant statistics it is one multiply-add, which a convolution before it absorbs.
Value constant_batch_norm(Call& call, const Shape& each) {
  Builder& b = call.b;
  const auto input = [&](std::size_t place) { return parameter(call, place, each); };
  const Value deviation = b.map(Op::sqrt, b.map(Op::add, input(4), call.real("epsilon", 1e-5)));
  const Value factor = b.map(Op::div, input(1), deviation);
  const Value scaled_mean = b.map(Op::mul, input(3), factor);
  return b.map(Op::mul_add, call[0], factor, b.map(Op::sub, input(2), scaled_mean));
}

Value batch_norm(Call& call) {
  Builder& b = call.b;
  const Shape& shape = call.shape();
  // A batch of single numbers has one channel.
  const bool spatial = call.integer("spatial", 1) != 0 && call.rank() != 1;
  if (shape.empty()) fail("the input is a scalar");
  const Shape each =
      spatial ? joined({call.channels()}, repeated(call.rank() - 2, 1)) : part(shape, 1);
  Training* training = call.lowering.training;
  const bool has_training_mode = call.integer("training_mode") != 0;
  if (call.node.outputs.size() > 1 && !has_training_mode) {
    fail(ErrorCode::unsupported,
         "it has several outputs without training_mode; export for inference");
  }
  const bool measures = training != nullptr || has_training_mode;
  bool is_constant = !measures;
  for (std::size_t place = 1; place <= 4; ++place)
    is_constant = is_constant && b.is_constant(call[place]);
  if (is_constant) return constant_batch_norm(call, each);

  const Index count = element_count(each);
  Values inputs = {spatial ? call[0] : b.reshape(call[0], {shape[0], count})};
  for (std::size_t place = 1; place <= 4; ++place)
    inputs.push_back(parameter(call, place, {count}));
  const Values outputs =
      b.apply_all(Normalize::batch(Layout::channels_first, call.real("epsilon", 1e-5)),
                  Inputs(inputs).first(measures ? 3 : 5));
  const double momentum = call.real("momentum", 0.9);
  for (std::size_t i = 0; i < 2; ++i) {
    if (!call.wants(1 + i)) continue;
    // These outputs take the biased variance, unlike the statistics that a training run keeps.
    const Value measured =
        b.reshape(b.slice(outputs[1], 0, i == 0 ? 0 : count, count), call.shape(3 + i));
    const Value kept = b.map(Op::mul, call[3 + i], momentum);
    call.give(1 + i, b.map(Op::add_product, kept, b.cast(measured, kept.dtype()), 1 - momentum));
  }
  if (training != nullptr) {
    const std::array<Value, 2> updated =
        running_statistics(b, inputs[0], outputs[1], inputs[3], inputs[4], 1 - momentum);
    for (std::size_t i = 0; i < 2; ++i) {
      training->updates.emplace_back(
          call.node.inputs[3 + i],
          b.reshape(b.cast(updated[i], call.dtype(3 + i)), call.shape(3 + i)));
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

/// `sqrt(mean(x²) + epsilon)` over the axes whose bits are set, with no array of the squares.
Value root_mean_square(Builder& b, const Value& x, unsigned axes, double epsilon) {
  const Value norm = b.reduce(Reduction::l2, x, axes);
  const Index length = x.size() / std::max<Index>(norm.size(), 1);
  const Value squares = b.map(Op::mul, norm, norm);
  return b.map(Op::sqrt, b.map(Op::mul_add, squares, 1 / static_cast<double>(length), epsilon));
}

/// The result has the type of the scale.
Value rms_norm(Call& call) {
  Builder& b = call.b;
  const Value size = root_mean_square(b, call[0], ~0U << call.axis(-1), call.real("epsilon", 1e-5));
  const Value unit = b.map(Op::mul, call[0], b.map(Op::reciprocal, size));
  const Value y = b.map(Op::mul, unit, parameter(call, 1, call.shape(1)));
  if (y.shape() != call.shape()) fail("scale {} does not fit {}", {call.shape(1), call.shape()});
  return b.cast(y, call.dtype(1));
}

Value mean_variance_norm(Call& call) {
  Builder& b = call.b;
  const Dims given = call.has("axes") ? Dims(call.integers("axes")) : Dims{0, 2, 3};
  const unsigned axes = axis_bits(resolve_axes(given, call.rank()));
  const Value centred = b.map(Op::sub, call[0], b.reduce(Reduction::mean, call[0], axes));
  return b.map(Op::div, centred, b.map(Op::add, root_mean_square(b, centred, axes, 0), 1e-9));
}

/// A line of zeros stays as it is.
Value lp_norm(Call& call) {
  Builder& b = call.b;
  const Index p = call.integer("p", 2);
  if (p != 1 && p != 2) fail("p must be 1 or 2, got {}", {p});
  const unsigned axes = 1U << call.axis(-1);
  const Value norm = p == 2 ? b.reduce(Reduction::l2, call[0], axes)
                            : b.reduce(Reduction::sum, b.map(Op::abs, call[0]), axes);
  return b.map(Op::div, call[0], b.map(Op::where, b.map(Op::equal, norm, 0.0), 1.0, norm));
}

Value local_norm(Call& call) {
  return local_response_norm(call.b, call[0], call.integer("size"), call.real("alpha", 1e-4),
                             call.real("beta", 0.75), call.real("bias", 1));
}

constexpr AttributeRule kEpsilon = attr::real("epsilon");
constexpr AttributeRule kStashType = attr::only("stash_type", 1);

constexpr OperatorDefinition kNormalizationOperators[] = {
    {"BatchNormalization",
     batch_norm,
     {in::floating("X"), in::parameter("scale"), in::parameter("B"), in::statistic("input_mean"),
      in::statistic("input_var")},
     {kEpsilon, attr::real("momentum"), attr::flag("spatial"), attr::flag("training_mode")},
     3},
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
    {"RMSNormalization",
     rms_norm,
     {in::floating("X"), in::parameter("scale")},
     {attr::integer("axis"), kEpsilon, kStashType}},
    {"MeanVarianceNormalization",
     mean_variance_norm,
     {in::floating("X")},
     {attr::integers("axes")}},
    {"LpNormalization",
     lp_norm,
     {in::floating("input")},
     {attr::integer("axis"), attr::integer("p")}},
    {"LRN",
     local_norm,
     {in::floating("X")},
     {attr::real("alpha"), attr::real("beta"), attr::real("bias"),
      attr::required(attr::integer("size"))}},
};

}  // namespace

OperatorTable normalization_operators() { return kNormalizationOperators; }

}  // namespace convkit::detail::onnx
