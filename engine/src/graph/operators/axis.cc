// ONNX's reductions, softmax and normalisations.
#include "core/fail.h"
#include "graph/operators/definition.h"

namespace convkit::detail::graph {
namespace {

using Op = ElementOp;

constexpr unsigned kSpatialAxes = ~3U;

Id unless_kept(Call& call, Id y, unsigned axes) {
  if (call.integer("keepdims", 1) != 0) return y;
  return call.b.reshape(y, without_axes(call.b.shape(y), axes));
}

Id reduce(Call& call) {
  const std::vector<Index> given = call.integers("axes", 1);
  const bool none = given.empty() && call.integer("noop_with_empty_axes") != 0;
  const unsigned axes = none ? 0 : axis_bits(resolve_axes(given, call.rank()));
  return unless_kept(call, call.b.reduce(call.variant<Reduction>(), call[0], axes), axes);
}

Id global_pool(Call& call) {
  Builder& b = call.b;
  const auto reduction = call.variant<Reduction>();
  const auto p = static_cast<double>(call.integer("p", 2));
  if (p == 2) return b.reduce(reduction, call[0], kSpatialAxes);
  if (p <= 0) fail("p must be above 0, got {}", {p});
  const Id powers = b.map(Op::pow, b.map(Op::abs, call[0]), p);
  return b.map(Op::pow, b.reduce(Reduction::sum, powers, kSpatialAxes), 1 / p);
}

Id arg_max(Call& call) {
  Value value = call.b.from(Kind::arg_max, call[0]);
  value.dtype = DType::int64;
  value.axis = call.axis(0);
  value.mode = static_cast<int>(call.integer("select_last_index"));
  if (value.shape[value.axis] == 0) fail("input {} is empty on that axis", {value.shape});
  value.shape[value.axis] = 1;
  const unsigned axes = 1U << value.axis;
  return unless_kept(call, call.b.add(std::move(value)), axes);
}

Id softmax(Call& call) {
  Builder& b = call.b;
  // Before opset 13, it runs over all the axes from `axis` on.
  const bool flattens = call.file.opset < 13;
  const std::size_t axis = call.axis(flattens ? 1 : -1);
  const Shape& shape = call.shape();
  const Shape flat = joined(part(shape, 0, axis), {element_count(part(shape, axis))});
  Value value = b.from(Kind::softmax, flattens ? b.reshape(call[0], flat) : call[0]);
  value.axis = axis;
  value.mode = call.variant<int>();
  return b.reshape(b.add(std::move(value)), shape);
}

Id trainable_batch_norm(Call& call) {
  Builder& b = call.b;
  const Shape& shape = call.shape();
  const bool spatial = call.integer("spatial", 1) != 0;
  const Index count = spatial ? call.channels() : element_count(part(shape, 1));
  Value value = b.from(Kind::batch_norm, spatial ? call[0] : b.reshape(call[0], {shape[0], count}));
  for (std::size_t place = 1; place <= 4; ++place) {
    value.inputs.push_back(b.reshape(call[place], {count}));
  }
  value.numbers = {call.real("epsilon", 1e-5), 1 - call.real("momentum", 0.9)};
  return b.reshape(b.add(std::move(value)), shape);
}

Id batch_norm(Call& call) {
  Builder& b = call.b;
  Shape each = {call.channels()};
  if (b.trainable && !b.is_constant(call[3])) return trainable_batch_norm(call);
  each = call.integer("spatial", 1) != 0 ? joined(each, repeated(call.rank() - 2, 1))
                                         : part(call.shape(), 1);
  const auto input = [&](std::size_t place) { return b.reshape(call[place], each); };
  const Id deviation = b.map(Op::sqrt, b.map(Op::add, input(4), call.real("epsilon", 1e-5)));
  const Id factor = b.map(Op::div, input(1), deviation);
  const Id scaled_mean = b.map(Op::mul, input(3), factor);
  return b.map(Op::mul_add, call[0], factor, b.map(Op::sub, input(2), scaled_mean));
}

/// Also instance normalisation, which names no groups.
Id group_norm(Call& call) {
  Builder& b = call.b;
  const Index channels = call.channels();
  const Index groups = call.integer("num_groups", channels);
  if (groups < 1 || channels % groups != 0) {
    fail("{} channels do not make {} groups", {channels, groups});
  }
  Value value = b.from(Kind::group_norm, call[0]);
  for (const std::size_t place : {1U, 2U}) {
    Id factors = call[place];
    // Opset 18 has one for each group.
    if (call.shape(place) == Shape{groups}) {
      factors = b.broadcast(b.reshape(factors, {groups, 1}), {groups, channels / groups});
    }
    value.inputs.push_back(b.reshape(factors, {channels}));
  }
  value.dims = {groups};
  value.numbers[0] = call.real("epsilon", 1e-5);
  return b.add(std::move(value));
}

Id layer_norm(Call& call) {
  Builder& b = call.b;
  Value value = b.from(Kind::layer_norm, call[0]);
  value.axis = call.axis(-1);
  value.numbers[0] = call.real("epsilon", 1e-5);
  for (const std::size_t place : {1U, 2U}) {
    if (call[place] != kNone && b.shape(b.broadcast(call[place], value.shape)) != value.shape) {
      fail("input {} does not broadcast to {}", {call.shape(place), value.shape});
    }
    value.inputs.push_back(call[place]);
  }
  if (call.wants(1) || call.wants(2)) {
    const unsigned axes = ~0U << value.axis;
    const Id mean = b.reduce(Reduction::mean, call[0], axes);
    const Id centred = b.map(Op::sub, call[0], mean);
    const Id variance = b.reduce(Reduction::mean, b.map(Op::mul, centred, centred), axes);
    const Id deviation = b.map(Op::sqrt, b.map(Op::add, variance, value.numbers[0]));
    call.give(1, b.cast(mean, DType::float32));
    call.give(2, b.cast(b.map(Op::reciprocal, deviation), DType::float32));
  }
  return b.add(std::move(value));
}

Id local_norm(Call& call) {
  Value value = call.b.from(Kind::local_norm, call[0]);
  value.dims = {call.integer("size")};
  if (call.channels() < 1 || value.dims[0] < 1 || value.dims[0] > kMaxExtent) {
    fail("size {} does not suit input {}", {value.dims[0], value.shape});
  }
  value.numbers = {call.real("alpha", 1e-4), call.real("beta", 0.75), call.real("bias", 1)};
  return call.b.add(std::move(value));
}

constexpr const char* kReduce = "axes:I keepdims:b noop_with_empty_axes:b";

constexpr auto kOperators = std::to_array<OperatorDefinition>({
    {"ReduceSum", "tK", kReduce, reduce, variant(Reduction::sum)},
    {"ReduceMean", "tK", kReduce, reduce, variant(Reduction::mean)},
    {"ReduceMax", "tK", kReduce, reduce, variant(Reduction::max)},
    {"ReduceMin", "tK", kReduce, reduce, variant(Reduction::min)},
    {"ReduceL2", "tK", kReduce, reduce, variant(Reduction::l2)},
    {"GlobalAveragePool", "f", "", global_pool, variant(Reduction::mean)},
    {"GlobalMaxPool", "f", "", global_pool, variant(Reduction::max)},
    {"GlobalLpPool", "f", "p:i", global_pool, variant(Reduction::l2)},
    {"ArgMax", "t", "axis:i keepdims:b select_last_index:b", arg_max},
    {"Softmax", "f", "axis:i", softmax, 0},
    {"LogSoftmax", "f", "axis:i", softmax, 1},
    // `momentum` concerns only training.
    {"BatchNormalization", "fffbb", "epsilon:f momentum:f spatial:b training_mode:0", batch_norm},
    {"InstanceNormalization", "fff", "epsilon:f", group_norm},
    {"GroupNormalization", "fff", "epsilon:f num_groups:i! stash_type:1", group_norm},
    {"LayerNormalization", "ffF", "axis:i epsilon:f stash_type:1", layer_norm, 0, 3},
    {"LRN", "f", "alpha:f beta:f bias:f size:i!", local_norm},
});

}  // namespace

std::span<const OperatorDefinition> axis_operators() { return kOperators; }

}  // namespace convkit::detail::graph
