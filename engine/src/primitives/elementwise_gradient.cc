// The gradients of the element-wise functions, as a table.
#include <array>

#include "primitives/backward.h"
#include "primitives/elementwise.h"

namespace convkit::detail {
namespace {

/// What a gradient reads: the three arguments, the result, two values that it has worked out
/// itself, the result's gradient, and constants.
enum Symbol : std::uint8_t {
  a,
  b,
  c,
  y,
  t,
  u,
  g,
  zero,
  one,
  minus_one,
  half,
  two,
  erf_derivative,
  end
};
constexpr std::array<double, end - zero> kConstants = {0, 1, -1, 0.5, 2, 1.1283791670955126};

struct Instruction {
  ElementOp op = ElementOp::identity;
  Symbol first = zero;
  Symbol second = zero;
  bool swapped = false;
};

/// A chain of steps from `start`. It gives the gradient of the argument `into`, or a value for the
/// rows that follow it.
struct Recipe {
  ElementOp of;
  Symbol into;
  Symbol start;
  std::array<Instruction, 6> steps = {};
};

using Op = ElementOp;
constexpr Instruction kTimesG = {Op::mul, g};
constexpr Instruction kOneMinus = {Op::mul_add, minus_one, one};
/// From a difference: 1 above 0, a half at 0, and 0 below.
constexpr Instruction kSign = {Op::sign};
constexpr Instruction kShare = {Op::mul_add, half, half};
constexpr Instruction kZero = {Op::gate_above, zero, zero};
/// Divides the result's gradient by the running value.
constexpr Instruction kUnderG = {Op::div, g, zero, true};

// clang-format off
constexpr Recipe kRecipes[] = {
    {Op::identity, a, g},
    {Op::neg, a, g, {{{Op::neg}}}},
    {Op::abs, a, a, {{kSign, kTimesG}}},
    {Op::relu, a, g, {{{Op::gate_above, y}}}},
    {Op::reciprocal, a, y, {{{Op::mul, y}, {Op::neg}, kTimesG}}},
    {Op::sqrt, a, g, {{{Op::div, y}, {Op::mul, half}}}},
    {Op::exp, a, y, {{kTimesG}}},
    {Op::log, a, g, {{{Op::div, a}}}},
    {Op::erf, a, a, {{{Op::mul, a}, {Op::neg}, {Op::exp}, {Op::mul, erf_derivative}, kTimesG}}},
    {Op::tanh, a, y, {{{Op::mul, y}, kOneMinus, kTimesG}}},
    {Op::sign, a, g, {{kZero}}},
    {Op::floor, a, g, {{kZero}}},
    {Op::ceil, a, g, {{kZero}}},
    {Op::round, a, g, {{kZero}}},
    {Op::sin, a, a, {{{Op::cos}, kTimesG}}},
    {Op::cos, a, a, {{{Op::sin}, {Op::neg}, kTimesG}}},
    {Op::tan, a, y, {{{Op::mul_add, y, one}, kTimesG}}},
    {Op::asin, a, a, {{{Op::mul_add, a, minus_one}, {Op::neg}, {Op::sqrt}, kUnderG}}},
    {Op::acos, a, a, {{{Op::mul_add, a, minus_one}, {Op::neg}, {Op::sqrt}, kUnderG, {Op::neg}}}},
    {Op::atan, a, a, {{{Op::mul_add, a, one}, kUnderG}}},
    {Op::sinh, a, a, {{{Op::cosh}, kTimesG}}},
    {Op::cosh, a, a, {{{Op::sinh}, kTimesG}}},
    {Op::asinh, a, a, {{{Op::mul_add, a, one}, {Op::sqrt}, kUnderG}}},
    {Op::acosh, a, a, {{{Op::mul_add, a, minus_one}, {Op::sqrt}, kUnderG}}},
    {Op::atanh, a, a, {{{Op::mul, a}, kOneMinus, kUnderG}}},
    {Op::softsign, a, a, {{{Op::abs}, {Op::add, one}, {Op::pow, two}, kUnderG}}},
    {Op::sigmoid, a, y, {{kOneMinus, {Op::mul, y}, kTimesG}}},
    {Op::silu, a, a, {{{Op::silu_derivative}, kTimesG}}},
    {Op::gelu, a, a, {{{Op::gelu_derivative}, kTimesG}}},
    {Op::gelu_tanh, a, a, {{{Op::gelu_tanh_derivative}, kTimesG}}},
    {Op::hard_swish, a, a, {{{Op::hard_swish_derivative}, kTimesG}}},
    {Op::softplus, a, a, {{{Op::sigmoid}, kTimesG}}},
    {Op::mish, t, a, {{{Op::softplus}, {Op::tanh}}}},
    {Op::mish, u, a, {{{Op::silu}}}},
    {Op::mish, a, t, {{{Op::mul, t}, kOneMinus, {Op::mul_add, u, t}, kTimesG}}},
    {Op::add, a, g},
    {Op::add, b, g},
    {Op::sub, a, g},
    {Op::sub, b, g, {{{Op::neg}}}},
    {Op::mul, a, b, {{kTimesG}}},
    {Op::mul, b, a, {{kTimesG}}},
    {Op::div, a, g, {{{Op::div, b}}}},
    {Op::div, b, y, {{{Op::div, b}, {Op::neg}, kTimesG}}},
    {Op::pow, t, b, {{{Op::sub, one}}}},
    {Op::pow, a, a, {{{Op::pow, t}, {Op::mul, b}, {Op::where, b, zero, true}, kTimesG}}},
    {Op::pow, b, a, {{{Op::log}, {Op::mul, y}, {Op::where, a, zero, true}, kTimesG}}},
    {Op::min, a, b, {{{Op::sub, a}, kSign, kShare, kTimesG}}},
    {Op::min, b, a, {{{Op::sub, b}, kSign, kShare, kTimesG}}},
    {Op::max, a, a, {{{Op::sub, b}, kSign, kShare, kTimesG}}},
    {Op::max, b, b, {{{Op::sub, a}, kSign, kShare, kTimesG}}},
    {Op::mod, a, g},
    {Op::mod, b, y, {{{Op::sub, a}, {Op::div, b}, {Op::round}, kTimesG}}},
    {Op::fmod, a, g},
    {Op::fmod, b, y, {{{Op::sub, a}, {Op::div, b}, {Op::round}, kTimesG}}},
    {Op::leaky_relu, a, a, {{{Op::greater, zero}, {Op::where, one, b}, kTimesG}}},
    {Op::leaky_relu, b, a, {{{Op::min, zero}, kTimesG}}},
    {Op::mul_add, a, b, {{kTimesG}}},
    {Op::mul_add, b, a, {{kTimesG}}},
    {Op::mul_add, c, g},
    {Op::clamp, a, a, {{{Op::clamp, b, c}, {Op::equal, a}, {Op::where, g, zero}}}},
    {Op::clamp, b, y, {{{Op::greater, a}, kTimesG}}},
    {Op::clamp, c, y, {{{Op::less, a}, kTimesG}}},
    {Op::where, b, a, {{{Op::where, g, zero}}}},
    {Op::where, c, a, {{{Op::where, zero, g}}}},
    {Op::lerp, a, c, {{kOneMinus, kTimesG}}},
    {Op::lerp, b, c, {{kTimesG}}},
    {Op::lerp, c, b, {{{Op::sub, a}, kTimesG}}},
    {Op::shrink, a, a, {{{Op::abs}, {Op::greater, b}, kTimesG}}},
    {Op::gate_above, a, g, {{{Op::gate_above, b, c}}}},
    {Op::gate_above, b, g, {{kZero}}},
    {Op::hard_sigmoid, a, a,
     {{{Op::mul_add, b, c}, {Op::sub, half}, {Op::abs}, {Op::less, half}, {Op::mul, b}, kTimesG}}},
    {Op::elu, t, a, {{{Op::greater, zero}, kOneMinus}}},
    {Op::elu, a, a, {{{Op::exp}, {Op::mul, b}, {Op::where, t, one, true}, {Op::mul, c}, kTimesG}}},
};
// clang-format on

/// The rows for `op`, in the table's order.
std::span<const Recipe> recipes_of(ElementOp op) {
  const Recipe* first = std::begin(kRecipes);
  while (first != std::end(kRecipes) && first->of != op) ++first;
  const Recipe* last = first;
  while (last != std::end(kRecipes) && last->of == op) ++last;
  return {first, last};
}

unsigned symbols_read(const Recipe& recipe) {
  unsigned symbols = 1U << recipe.start;
  for (const Instruction& step : recipe.steps) symbols |= 1U << step.first | 1U << step.second;
  return symbols;
}

/// The input of the primitive that holds the argument `a`, `b` or `c` of its one step.
std::size_t input_of(const PostOps::Entry& step, Symbol argument) {
  return step.swapped && argument != c ? 1 - argument : argument;
}

}  // namespace

Saved Elementwise::saved(OperandSet wanted) const {
  const PostOps::Entry& step = steps[0];
  if (steps.size() != 1) return {};
  if (traits_of(step.op).gives_bool) return {.constant = true};
  unsigned read = 0;
  for (const Recipe& recipe : recipes_of(step.op)) {
    const bool is_used =
        recipe.into > c || (wanted & operand_bit(input_of(step, recipe.into))) != 0;
    if (is_used) read |= symbols_read(recipe);
  }
  Saved result = {.outputs = read >> y & 1U};
  for (const Symbol argument : {a, b, c}) {
    if ((read >> argument & 1U) != 0) result.inputs |= operand_bit(input_of(step, argument));
  }
  return result;
}

void Elementwise::vjp(Backward& back) const {
  const PostOps::Entry& step = steps[0];
  if (!has_gradient || steps.size() != 1 || recipes_of(step.op).empty()) back.refuse();
  const std::array numbers = {first, step.b, step.c};
  std::array<Value, 2> worked_out;
  const auto operand = [&](Symbol symbol) -> Operand {
    if (symbol >= zero) return kConstants[symbol - zero];
    if (symbol >= y) {
      return symbol == y ? back.output() : symbol == g ? back.grad() : worked_out[symbol - t];
    }
    const std::size_t input = input_of(step, symbol);
    return back.type(input) != nullptr ? Operand(back.input(input)) : Operand(numbers[input]);
  };
  unsigned wanted = 0;
  for (const Symbol argument : {a, b, c}) {
    if (back.wants(input_of(step, argument))) wanted |= 1U << argument;
  }
  // No gradient goes to the condition of `where`.
  if (step.op == Op::where) wanted &= ~(1U << a);

  for (const Recipe& recipe : recipes_of(step.op)) {
    const bool is_gradient = recipe.into <= c;
    if (is_gradient && (wanted >> recipe.into & 1U) == 0) continue;
    wanted &= ~(1U << recipe.into);
    const bool passes_on = recipe.steps[0].op == Op::identity;
    if (is_gradient && wanted == 0 && !passes_on) back.b.donate(back.grad());
    std::array<MapStep, 6> chain;
    std::size_t count = 0;
    for (const Instruction& each : recipe.steps) {
      if (each.op == Op::identity) break;
      chain[count++] = {each.op, operand(each.first), operand(each.second), each.swapped};
    }
    Value result = passes_on
                       ? back.grad()
                       : back.b.map_chain(operand(recipe.start), std::span(chain).first(count),
                                          is_gradient ? dtype : compute_type(dtype));
    if (is_gradient) {
      const std::size_t input = input_of(step, recipe.into);
      result = back.b.sum_to(result, *back.type(input));
      back.give(input, std::move(result));
    } else {
      worked_out[recipe.into - t] = std::move(result);
    }
  }
  if (wanted != 0) back.refuse("this argument");
}

}  // namespace convkit::detail
