// Element-wise functions of tensors, and a table of their gradients.
#include <array>

#include "autodiff/tape.h"
#include "core/engine.h"
#include "core/tensor_state.h"
#include "ops/recorded.h"

namespace convkit::detail {
namespace {

/// What a gradient reads: the three arguments, the result, two values that it has worked out
/// itself, the result's gradient, and constants.
enum Slot : std::uint8_t {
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
  Slot first = zero;
  Slot second = zero;
  bool swapped = false;
};

/// A chain of steps from `start`. It gives the gradient of the argument `into`, or a value for the
/// rows that follow it.
struct Recipe {
  ElementOp of;
  Slot into;
  Slot start;
  std::array<Instruction, 6> steps = {};
};

using Op = ElementOp;
constexpr Instruction kTimesG = {Op::mul, g};
constexpr Instruction kOneMinus = {Op::mul_add, minus_one, one};
/// From a difference: 1 above 0, a half at 0, and 0 below.
constexpr Instruction kSign = {Op::sign};
constexpr Instruction kShare = {Op::mul_add, half, half};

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

unsigned slots_read(const Recipe& recipe) {
  unsigned slots = 1U << recipe.start;
  for (const Instruction& step : recipe.steps) slots |= 1U << step.first | 1U << step.second;
  return slots;
}

struct Argument {
  Shape shape;
  DType dtype = DType::float32;
  double number = 0;
};

struct MapGradient {
  ElementOp op;
  std::array<Argument, 3> arguments;

  void operator()(Backward& back) const {
    std::array<Tensor, 2> worked_out;
    const auto term = [&](Slot slot) -> Term {
      if (slot >= zero) return kConstants[slot - zero];
      if (slot >= t) return view_of(slot == g ? back.grad : worked_out[slot - t]);
      const Tensor& saved = back.saved(slot);
      return saved ? Term(view_of(saved)) : Term(arguments[slot].number);
    };
    unsigned wanted = 0;
    for (const Slot slot : {a, b, c}) wanted |= back.wants(slot) ? 1U << slot : 0;

    for (const Recipe& recipe : recipes_of(op)) {
      const bool is_gradient = recipe.into <= c;
      if (is_gradient && !back.wants(recipe.into)) continue;
      wanted &= ~(1U << recipe.into);
      const Term start = term(recipe.start);
      std::array<Step, 6> steps;
      std::size_t count = 0;
      for (const Instruction& step : recipe.steps) {
        if (step.op == Op::identity) break;
        steps[count++] = {step.op, term(step.first), term(step.second), step.swapped};
      }
      Tensor result = !is_gradient  ? allocate(start.view.shape, compute_type(back.grad.dtype()))
                      : count == 0  ? back.grad
                      : wanted == 0 ? back.spare()
                                    : allocate(back.grad.shape(), back.grad.dtype());
      if (count > 0) map(back.engine, view_of(result), start, std::span(steps).first(count));
      if (is_gradient) {
        const Argument& argument = arguments[recipe.into];
        result = summed_to(back.engine, result, argument.shape, argument.dtype);
        back.give(recipe.into, std::move(result));
      } else {
        worked_out[recipe.into - t] = std::move(result);
      }
    }
    for (const Slot slot : {a, b, c}) {
      if ((wanted >> slot & 1U) != 0) back.refuse(slot, "this argument");
    }
  }
};

void record_map(ElementOp op, const Tensor& result, std::span<const Operand* const> operands) {
  MapGradient gradient = {op, {}};
  std::array<Tensor, 4> tensors = {{{}, {}, {}, result}};
  for (const Slot slot : {a, b, c}) {
    const Tensor& tensor = tensors[slot] = operands[slot]->tensor();
    gradient.arguments[slot] = tensor ? Argument{tensor.shape(), tensor.dtype()}
                                      : Argument{.number = operands[slot]->number()};
  }
  unsigned needed = 0;
  for (const Recipe& recipe : recipes_of(op)) {
    if (recipe.into > c || tracked({tensors[recipe.into]})) needed |= slots_read(recipe);
  }
  const auto saved = [&](Slot slot) {
    return (needed >> slot & 1U) != 0 ? tensors[slot] : Tensor();
  };
  record(result, std::span(tensors).first(3), {saved(a), saved(b), saved(c), saved(y)},
         recipes_of(op).empty() ? Gradient() : gradient);
}

}  // namespace

Tensor mapped(Engine& engine, ElementOp op, const Operand& a, const Operand& b, const Operand& c) {
  const std::array<const Operand*, 3> operands = {&a, &b, &c};
  std::array<Term, 3> terms;
  Shape shape;
  std::optional<DType> dtype;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    terms[i] = operands[i]->is_number() ? Term(operands[i]->number())
                                        : Term(view_of(operands[i]->tensor()));
    if (!terms[i].is_view) continue;
    shape = broadcast_shapes(shape, terms[i].view.shape);
    if (!dtype && (i > 0 || op != Op::where)) dtype = terms[i].view.dtype;
  }
  const bool compares = op == Op::equal || op == Op::greater || op == Op::less;
  Tensor result = allocate(shape, compares ? DType::boolean : dtype.value_or(DType::float32));
  map(engine, view_of(result), op, terms[0], terms[1], terms[2]);
  if (recording() && !compares && tracked({a.tensor(), b.tensor(), c.tensor()})) {
    record_map(op, result, operands);
  }
  return result;
}

}  // namespace convkit::detail
