// Exporters spell `t * gate(t)` with scalar factors and terms in any order and place: for instance
// `x * clip(x + 3, 0, 6) / 6`, or `0.5 * x * (erf(x / √2) + 1)`. Seen as straight lines around one
// gate, all the spellings are one pattern.
#include <cmath>
#include <numbers>

#include "graph/passes/passes.h"

namespace convkit::detail::graph {
namespace {

using Op = ElementOp;

/// `slope * base + shift`.
struct Line {
  Id base = kNone;
  double slope = 1;
  double shift = 0;

  [[nodiscard]] Line then(double factor, double term) const {
    return {base, slope * factor, shift * factor + term};
  }
};

/// The link of a value that reads one value, of its own shape, and numbers.
const Link* scalar_link(const Builder& b, Id id) {
  const Link* link = sole_link(b, b[id]);
  const bool scalar = link != nullptr && link->b.id == kNone && link->c.id == kNone &&
                      b.shape(b[id].inputs[0]) == b.shape(id);
  return scalar ? link : nullptr;
}

/// Value `id` as a line through the value beneath up to `depth` scalar products and sums.
Line line_of(const Builder& b, Id id, int depth = 6) {
  Line line{id};
  for (; depth > 0; --depth) {
    const Link* link = scalar_link(b, line.base);
    if (link == nullptr) break;
    const double number = link->b.number;
    Line inner{b[line.base].inputs[0]};
    if (link->op == Op::add) {
      inner.shift = number;
    } else if (link->op == Op::sub) {
      inner = link->swapped ? inner.then(-1, number) : inner.then(1, -number);
    } else if (link->op == Op::mul || link->op == Op::mul_add) {
      inner = inner.then(number, link->c.number);
    } else if (link->op == Op::div && !link->swapped) {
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

Id add_line(Builder& b, const Line& line) {
  if (line.shift == 0 && near(line.slope, 1, b[line.base].dtype)) return line.base;
  return b.map(Op::mul_add, line.base, line.slope, line.shift);
}

/// `factor * op(argument) / argument`.
struct Gate {
  Op op;
  Line argument;
  double factor;
};

std::optional<Gate> gate_of(const Builder& b, Id id) {
  const Line outer = line_of(b, id);
  const Link* link = scalar_link(b, outer.base);
  if (link == nullptr || link->swapped) return std::nullopt;
  const Id input = b[outer.base].inputs[0];
  const Line inner = line_of(b, input);
  const double first = link->b.number;
  const double second = link->c.number;
  if (link->op == Op::erf && near(outer.slope, outer.shift, b[id].dtype)) {
    return Gate{Op::gelu, inner.then(std::numbers::sqrt2, 0), 2 * outer.slope};
  }
  if (link->op == Op::clamp && first < second && std::isfinite(second - first) &&
      outer.slope * first + outer.shift == 0) {
    const double range = second - first;
    return Gate{Op::hard_swish, inner.then(6 / range, -6 * first / range - 3), outer.slope * range};
  }
  if (outer.shift != 0) return std::nullopt;
  if (link->op == Op::sigmoid) return Gate{Op::silu, inner, outer.slope};
  if (link->op == Op::hard_sigmoid) {
    return Gate{Op::hard_swish, inner.then(6 * first, 6 * second - 3), outer.slope};
  }
  const Link* beneath = scalar_link(b, input);
  if (link->op == Op::tanh && beneath != nullptr && beneath->op == Op::softplus) {
    return Gate{Op::mish, line_of(b, b[input].inputs[0]), outer.slope};
  }
  return std::nullopt;
}

/// `plain * gated` as one activation, or `kNone`.
Id join_product(Builder& b, Id plain, Id gated) {
  const std::optional<Gate> gate = gate_of(b, gated);
  if (!gate) return kNone;
  const Line line = line_of(b, plain);
  const double ratio = line.slope / gate->argument.slope;
  // A gate's own shift of 3 or so is the scale of the rounding in the argument's.
  if (line.base != gate->argument.base || !std::isnormal(ratio) ||
      !near(line.shift / ratio + 3, gate->argument.shift + 3, b[plain].dtype)) {
    return kNone;
  }
  const Id argument = add_line(b, {line.base, gate->argument.slope, line.shift / ratio});
  return add_line(b, {b.map(gate->op, argument), gate->factor * ratio});
}

}  // namespace

Id join_activations(Builder& b, Id id) {
  const Value& value = b[id];
  const Link* link = sole_link(b, value);
  if (link == nullptr) return id;
  const Id x = value.inputs[0];
  if (link->op == Op::mul && link->b.id != kNone) {
    Id joined = join_product(b, x, link->b.id);
    if (joined == kNone) joined = join_product(b, link->b.id, x);
    return joined == kNone ? id : joined;
  }
  // The factors and terms that follow an activation become one, or cancel. Elsewhere they keep
  // their rounding, on which a Floor may depend.
  const Line line = line_of(b, id, 2);
  const Link* source = line.base == id || line.base == x ? nullptr : scalar_link(b, line.base);
  const bool merges = source != nullptr && source->op >= Op::silu && source->op <= Op::mish;
  return merges ? add_line(b, line) : id;
}

}  // namespace convkit::detail::graph
