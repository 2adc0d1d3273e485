// ONNX's reductions and softmax.
#include "onnx/operators/definition.h"
#include "primitives/reduce.h"
#include "primitives/softmax.h"

namespace convkit::detail::onnx {
namespace {

using Op = ElementOp;

constexpr unsigned kSpatialAxes = ~3U;

unsigned reduced_axes(const Call& call) {
  const std::vector<Index> given = call.integers("axes", 1);
  const bool none = given.empty() && call.integer("noop_with_empty_axes") != 0;
  return none ? 0 : axis_bits(resolve_axes(given, call.rank()));
}

Value reduce_axes(Call& call, Reduction reduction, const Value& x) {
  return call.b.apply(Reduce(reduction, reduced_axes(call), call.integer("keepdims", 1) != 0), {x});
}

Value reduce_l1(Call& call) {
  return reduce_axes(call, Reduction::sum, call.b.map(Op::abs, call[0]));
}

Value reduce_sum_square(Call& call) {
  return reduce_axes(call, Reduction::sum, call.b.map(Op::mul, call[0], call[0]));
}

/// The first input, where integers have become float64.
Value as_floats(Call& call) {
  return is_float(call.dtype()) ? call[0] : call.b.cast(call[0], DType::float64);
}

Value reduce_log_sum(Call& call) {
  const Value sum = reduce_axes(call, Reduction::sum, as_floats(call));
  return call.b.cast(call.b.map(Op::log, sum), call.dtype());
}

Value reduce_log_sum_exp(Call& call) {
  const unsigned axes = reduced_axes(call);
  const Value y = call.b.cast(log_sum_exp(call.b, as_floats(call), axes), call.dtype());
  return call.integer("keepdims", 1) != 0 ? y : call.b.reshape(y, without_axes(y.shape(), axes));
}

template <Reduction kReduction>
Value reduce(Call& call) {
  return reduce_axes(call, kReduction, call[0]);
}

template <Reduction kReduction>
Value global_pool(Call& call) {
  return call.b.reduce(kReduction, call[0], kSpatialAxes);
}

Value global_lp_pool(Call& call) {
  Builder& b = call.b;
  const auto p = static_cast<double>(call.integer("p", 2));
  if (p == 2) return b.reduce(Reduction::l2, call[0], kSpatialAxes);
  if (p <= 0) fail("p must be above 0, got {}", {p});
  const Value powers = b.map(Op::pow, b.map(Op::abs, call[0]), p);
  return b.map(Op::pow, b.reduce(Reduction::sum, powers, kSpatialAxes), 1 / p);
}

template <bool kSmallest>
Value arg_extreme(Call& call) {
  return call.b.apply(ArgMax(call.integer("axis"), call.integer("keepdims", 1) != 0,
                             call.integer("select_last_index") != 0, kSmallest),
                      {call[0]});
}

Value cum_sum(Call& call) {
  const std::vector<Index> axis = call.b.integers(call[1]);
  expect_count("axis", axis.size(), 1);
  return call.b.apply(CumSum(axis[0], call.integer("exclusive") != 0, call.integer("reverse") != 0),
                      {call[0]});
}

/// Applies `function` along the node's axis. Before opset 13, all the axes from that one on count
/// as one.
Value along_axis(Call& call, Value (*function)(Builder& b, const Value& x, std::size_t axis)) {
  Builder& b = call.b;
  if (call.version() >= 13) return function(b, call[0], call.axis(-1));
  const std::size_t axis = call.axis(1);
  const Shape& shape = call.shape();
  const Shape flat = joined(part(shape, 0, axis), {element_count(part(shape, axis))});
  return b.reshape(function(b, b.reshape(call[0], flat), axis), shape);
}

template <bool kLog>
Value softmax(Call& call) {
  return along_axis(call, [](Builder& b, const Value& x, std::size_t axis) {
    return b.apply(Softmax(static_cast<Index>(axis), kLog), {x});
  });
}

Value hardmax(Call& call) {
  if (call[0].size() == 0) return call[0];
  return along_axis(call, [](Builder& b, const Value& x, std::size_t axis) {
    const Value places =
        b.reshape(b.counting(x.shape()[axis]), with_unit_axes(x.shape(), ~(1U << axis)));
    const Value first = b.apply(ArgMax(static_cast<Index>(axis), true), {x});
    return b.cast(b.map(Op::equal, first, places), x.dtype());
  });
}

constexpr std::initializer_list<AttributeRule> kArgAttributes = {
    attr::integer("axis"), attr::flag("keepdims"), attr::flag("select_last_index")};
constexpr std::initializer_list<InputRule> kReduceInputs = {in::typed("data"),
                                                            in::optional(in::known("axes"))};
constexpr std::initializer_list<AttributeRule> kReduceAttributes = {
    attr::integers("axes"), attr::flag("keepdims"), attr::flag("noop_with_empty_axes")};

constexpr OperatorDefinition kAxisOperators[] = {
    {"ReduceSum", reduce<Reduction::sum>, kReduceInputs, kReduceAttributes},
    {"ReduceMean", reduce<Reduction::mean>, kReduceInputs, kReduceAttributes},
    {"ReduceMax", reduce<Reduction::max>, kReduceInputs, kReduceAttributes},
    {"ReduceMin", reduce<Reduction::min>, kReduceInputs, kReduceAttributes},
    {"ReduceL2", reduce<Reduction::l2>, kReduceInputs, kReduceAttributes},
    {"ReduceProd", reduce<Reduction::product>, kReduceInputs, kReduceAttributes},
    {"ReduceL1", reduce_l1, kReduceInputs, kReduceAttributes},
    {"ReduceSumSquare", reduce_sum_square, kReduceInputs, kReduceAttributes},
    {"ReduceLogSum", reduce_log_sum, kReduceInputs, kReduceAttributes},
    {"ReduceLogSumExp", reduce_log_sum_exp, kReduceInputs, kReduceAttributes},
    {"GlobalAveragePool", global_pool<Reduction::mean>, {in::floating("X")}},
    {"GlobalMaxPool", global_pool<Reduction::max>, {in::floating("X")}},
    {"GlobalLpPool", global_lp_pool, {in::floating("X")}, {attr::integer("p")}},
    {"ArgMax", arg_extreme<false>, {in::typed("data")}, kArgAttributes},
    {"ArgMin", arg_extreme<true>, {in::typed("data")}, kArgAttributes},
    {"CumSum",
     cum_sum,
     {in::typed("x"), in::known("axis")},
     {attr::flag("exclusive"), attr::flag("reverse")}},
    {"Hardmax", hardmax, {in::floating("input")}, {attr::integer("axis")}},
    {"Softmax", softmax<false>, {in::floating("input")}, {attr::integer("axis")}},
    {"LogSoftmax", softmax<true>, {in::floating("input")}, {attr::integer("axis")}},
};

}  // namespace

OperatorTable axis_operators() { return kAxisOperators; }

}  // namespace convkit::detail::onnx
