// ONNX's reductions and softmax.
#include "onnx/operators/call.h"
#include "primitives/reduce.h"
#include "primitives/softmax.h"

namespace convkit::detail::onnx {
namespace {

using Op = ElementOp;

constexpr unsigned kSpatialAxes = ~3U;

Value reduce_axes(Call& call, Reduction reduction) {
  const std::vector<Index> given = call.integers("axes", 1);
  const bool none = given.empty() && call.integer("noop_with_empty_axes") != 0;
  const unsigned axes = none ? 0 : axis_bits(resolve_axes(given, call.rank()));
  return call.b.apply(Reduce(reduction, axes, call.integer("keepdims", 1) != 0), {call[0]});
}

template <Reduction kReduction>
Value reduce(Call& call) {
  return reduce_axes(call, kReduction);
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

Value arg_max(Call& call) {
  return call.b.apply(ArgMax(call.integer("axis"), call.integer("keepdims", 1) != 0,
                             call.integer("select_last_index") != 0),
                      {call[0]});
}

template <bool kLog>
Value softmax(Call& call) {
  Builder& b = call.b;
  if (call.opset() >= 13) return b.apply(Softmax(call.integer("axis", -1), kLog), {call[0]});
  // Before opset 13, it runs over all the axes from `axis` on.
  const std::size_t axis = call.axis(1);
  const Shape& shape = call.shape();
  const Shape flat = joined(part(shape, 0, axis), {element_count(part(shape, axis))});
  return b.reshape(b.apply(Softmax(-1, kLog), {b.reshape(call[0], flat)}), shape);
}

constexpr std::initializer_list<InputRule> kReduceInputs = {in::typed("data"),
                                                            in::optional(in::known("axes"))};
constexpr std::initializer_list<AttributeRule> kReduceAttributes = {
    attr::integers("axes"), attr::flag("keepdims"), attr::flag("noop_with_empty_axes")};

constexpr OperatorDefinition kOperators[] = {
    {"ReduceSum", reduce<Reduction::sum>, kReduceInputs, kReduceAttributes},
    {"ReduceMean", reduce<Reduction::mean>, kReduceInputs, kReduceAttributes},
    {"ReduceMax", reduce<Reduction::max>, kReduceInputs, kReduceAttributes},
    {"ReduceMin", reduce<Reduction::min>, kReduceInputs, kReduceAttributes},
    {"ReduceL2", reduce<Reduction::l2>, kReduceInputs, kReduceAttributes},
    {"GlobalAveragePool", global_pool<Reduction::mean>, {in::floating("X")}},
    {"GlobalMaxPool", global_pool<Reduction::max>, {in::floating("X")}},
    {"GlobalLpPool", global_lp_pool, {in::floating("X")}, {attr::integer("p")}},
    {"ArgMax",
     arg_max,
     {in::typed("data")},
     {attr::integer("axis"), attr::flag("keepdims"), attr::flag("select_last_index")}},
    {"Softmax", softmax<false>, {in::floating("input")}, {attr::integer("axis")}},
    {"LogSoftmax", softmax<true>, {in::floating("input")}, {attr::integer("axis")}},
};

}  // namespace

OperatorTable axis_operators() { return kOperators; }

}  // namespace convkit::detail::onnx
