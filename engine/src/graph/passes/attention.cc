// The rule that finds attention in the products, scales, masks and softmax that exporters write.
#include "primitives/attention.h"

#include <cmath>

#include "graph/passes/passes.h"
#include "primitives/elementwise.h"
#include "primitives/matmul.h"
#include "primitives/quantized_weight.h"
#include "primitives/softmax.h"

namespace convkit::detail::graph {
namespace {

using Op = ElementOp;

/// The one step of the element-wise node that makes `x`, whatever its operands' types are.
std::optional<SingleStep> step_of(const Graph& g, const Value& x) {
  const auto* map = g.made_by<Elementwise>(x);
  if (map == nullptr || map->steps.size() != 1) return {};
  const Inputs inputs = g.producer(x)->inputs;
  return SingleStep{map->steps.step(0, inputs.subspan(1)), inputs[0]};
}

bool is_number(Graph& g, const Operand& operand, double number) {
  const Value& x = operand.tensor();
  if (!x) return operand.number() == number;
  return g.is_constant(x) && x.size() == 1 && g.reals(x)[0] == number;
}

/// If `x` is a finite multiple of a value that only it reads, this returns that and multiplies
/// `scale`. Otherwise it returns `x`.
Value unscaled(const Graph& g, const Value& x, double& scale) {
  const std::optional<SingleStep> step = single_step(g.producer(x));
  if (!step || !step->b.is_number() || g.uses(x) != 1) return x;
  const bool divides = step->op == Op::div && !step->swapped;
  const double factor = divides ? 1 / step->b.number() : step->b.number();
  if ((!divides && step->op != Op::mul) || !(std::abs(std::log2(std::abs(factor))) < 20)) return x;
  scale *= factor;
  return step->x;
}

/// Whether a product's second operand is a weight, as in a dense layer.
bool reads_weight(const Graph& g, const Node& product) {
  const Value& x = product.inputs[1];
  const Value& stored = g.made_by<Permute>(x) != nullptr ? g.producer(x)->inputs[0] : x;
  return g.is_constant(x) || g.made_by<DequantizeWeight>(stored) != nullptr;
}

}  // namespace

Value fuse_attention(Graph& g, const Node& node) {
  const Value& y = node.outputs[0];
  if (node.primitive->as<MatMul>() == nullptr || y.dtype() != DType::float32 || y.size() == 0)
    return {};
  Value x = node.inputs[0];
  const Shape shape = x.shape();
  AttentionRule rule;
  Id readers = 1;
  if (g.is_constant(x) || g.uses(x) != 1 || reads_weight(g, node)) return {};
  // PyTorch guards against rows that are wholly masked.
  if (const auto guard = step_of(g, x); guard && guard->op == Op::where && !guard->swapped) {
    const auto test = step_of(g, guard->x);
    x = guard->c.tensor();
    if (!test || test->op != Op::is_nan || !is_same(test->x, x) || !is_number(g, guard->b, 0))
      return {};
    rule.zeroes_masked_rows = true;
    readers = 2;
  }
  const auto* softmax = g.made_by<Softmax>(x);
  if (softmax == nullptr || softmax->log || g.uses(x) != readers || x.shape() != shape ||
      resolve_axis(softmax->axis, shape.size()) != shape.size() - 1) {
    return {};
  }
  const Node& weights = *g.producer(x);

  double scale = 1;
  const auto product_behind = [&](const Value& term) -> const Node* {
    if (!term || g.is_constant(term) || term.shape() != shape || g.uses(term) != 1) return nullptr;
    scale = 1;
    const Value scores = unscaled(g, term, scale);
    return g.made_by<MatMul>(scores) != nullptr && g.uses(scores) == 1 ? g.producer(scores)
                                                                       : nullptr;
  };
  // Up to two masks are added, such as a bias for the positions and one for the padding.
  std::vector<Value> masks;
  x = weights.inputs[0];
  const Node* product = product_behind(x);
  while (product == nullptr) {
    const std::optional<SingleStep> step = single_step(g.producer(x));
    if (!step || step->op != Op::add || !step->b.tensor() || g.uses(x) != 1 || masks.size() == 2)
      return {};
    const bool is_second = product_behind(step->b.tensor()) != nullptr;
    masks.push_back(is_second ? step->x : step->b.tensor());
    x = is_second ? step->b.tensor() : step->x;
    product = product_behind(x);
  }
  if (x.size() == 0 || product->inputs[0].size() == 0 || reads_weight(g, *product) ||
      element_count(shape) / shape.back() != y.size() / y.shape().back()) {
    return {};
  }
  const Value queries = unscaled(g, product->inputs[0], scale);
  const Value keys = unscaled(g, product->inputs[1], scale);
  rule.scale = static_cast<float>(scale);
  const Value mask = masks.size() == 2 ? g.map(Op::add, masks[0], masks[1])
                     : masks.empty()   ? Value()
                                       : masks[0];
  return name_after(
      g, g.apply(Attention(rule, shape, y.shape()), {queries, keys, node.inputs[1], mask}),
      *product, {&weights, &node});
}

}  // namespace convkit::detail::graph
