// Exporters spell `t * gate(t)` with scalar factors and terms in any order and place: for instance
// `x * clip(x + 3, 0, 6) / 6`, or `0.5 * x * (erf(x / √2) + 1)`. Seen as straight lines around one
// gate, all the spellings are one pattern.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "graph/passes/passes.h"

namespace convkit::detail::graph {
namespace {

using Op = ElementOp;

/// `slope * base + shift`.
struct Line {
  Value base;
  double slope = 1;
  double shift = 0;

  [[nodiscard]] Line then(double factor, double term) const {
    return {base, slope * factor, shift * factor + term};
  }
};

/// The function that makes `x` of one other value and numbers, if one does.
std::optional<SingleStep> scalar_step(const Graph& g, const Value& x) {
  std::optional<SingleStep> step = single_step(g.producer(x));
  return step && step->b.is_number() && step->c.is_number() ? step : std::nullopt;
}

/// `x` as a line through the value beneath up to `depth` scalar products and sums.
Line line_of(const Graph& g, const Value& x, int depth = 6) {
  Line line{x};
  for (; depth > 0; --depth) {
    const auto step = scalar_step(g, line.base);
    if (!step) break;
    const double number = step->b.number();
    Line inner{step->x};
    if (step->op == Op::add) {
      inner.shift = number;
    } else if (step->op == Op::sub) {
      inner = step->swapped ? inner.then(-1, number) : inner.then(1, -number);
    } else if (step->op == Op::mul || step->op == Op::mul_add) {
      inner = inner.then(number, step->c.number());
    } else if (step->op == Op::div && !step->swapped) {
      inner.slope = 1 / number;
    } else {
      break;
    }
    inner = inner.then(line.slope, line.shift);
    if (!std::isnormal(static_cast<float>(inner.slope)) ||
        !std::isfinite(static_cast<float>(inner.shift))) {
      break;
    }
    line = inner;
  }
  return line;
}

/// Whether two numbers differ by no more than the rounding of constants such as 1/6 in `dtype`.
bool near(double a, double b, DType dtype) {
  const double tolerance = dtype == DType::float32 ? 3e-7 : 1e-15;
  return std::abs(a - b) <= tolerance * std::max({std::abs(a), std::abs(b), 1e-30});
}

Value add_line(Graph& g, const Line& line) {
  if (line.shift == 0 && near(line.slope, 1, line.base.dtype())) return line.base;
  return g.map(Op::mul_add, line.base, line.slope, line.shift);
}

/// `factor * op(argument) / argument`.
struct Gate {
  Op op;
  Line argument;
  double factor;
};

std::optional<Gate> gate_of(const Graph& g, const Value& x) {
  const Line outer = line_of(g, x);
  const auto step = scalar_step(g, outer.base);
  if (!step || step->swapped) return std::nullopt;
  const Value& input = step->x;
  const Line inner = line_of(g, input);
  const double first = step->b.number();
  const double second = step->c.number();
  if (step->op == Op::erf && near(outer.slope, outer.shift, x.dtype())) {
    return Gate{Op::gelu, inner.then(std::numbers::sqrt2, 0), 2 * outer.slope};
  }
  if (step->op == Op::clamp && first < second && std::isfinite(second - first) &&
      outer.slope * first + outer.shift == 0) {
    const double range = second - first;
    return Gate{Op::hard_swish, inner.then(6 / range, -6 * first / range - 3), outer.slope * range};
  }
  if (outer.shift != 0) return std::nullopt;
  if (step->op == Op::sigmoid) return Gate{Op::silu, inner, outer.slope};
  if (step->op == Op::hard_sigmoid) {
    return Gate{Op::hard_swish, inner.then(6 * first, 6 * second - 3), outer.slope};
  }
  const auto beneath = scalar_step(g, input);
  if (step->op == Op::tanh && beneath && beneath->op == Op::softplus) {
    return Gate{Op::mish, line_of(g, beneath->x), outer.slope};
  }
  return std::nullopt;
}

/// `plain * gated` as one activation, or `Value{}`.
Value join_product(Graph& g, const Value& plain, const Value& gated) {
  const std::optional<Gate> gate = gate_of(g, gated);
  if (!gate) return {};
  const Line line = line_of(g, plain);
  const double ratio = line.slope / gate->argument.slope;
  // A gate's own shift of 3 or so is the scale of the rounding in the argument's.
  if (!is_same(line.base, gate->argument.base) || !std::isnormal(ratio) ||
      !near(line.shift / ratio + 3, gate->argument.shift + 3, plain.dtype())) {
    return {};
  }
  const Value argument = add_line(g, {line.base, gate->argument.slope, line.shift / ratio});
  return add_line(g, {g.map(gate->op, argument), gate->factor * ratio});
}

}  // namespace

Value join_activations(Graph& g, const Node& node) {
  const auto step = single_step(&node);
  if (!step) return {};
  if (step->op == Op::mul && !step->b.is_number()) {
    const Value joined = join_product(g, step->x, step->b.tensor());
    return joined ? joined : join_product(g, step->b.tensor(), step->x);
  }
  // The factors and terms that follow an activation become one, or cancel. Elsewhere they keep
  // their rounding, on which a Floor may depend.
  const Line line = line_of(g, node.outputs[0], 2);
  if (is_same(line.base, node.outputs[0]) || is_same(line.base, step->x)) return {};
  const auto source = scalar_step(g, line.base);
  const bool follows_activation =
      source && (source->op == Op::relu || source->op == Op::silu || source->op == Op::gelu ||
                 source->op == Op::gelu_tanh || source->op == Op::hard_swish ||
                 source->op == Op::softplus || source->op == Op::mish);
  return follows_activation ? add_line(g, line) : Value();
}

}  // namespace convkit::detail::graph
