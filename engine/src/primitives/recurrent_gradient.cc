// Back-propagation through time. One primitive runs the steps again, keeps their terms and goes
// back through them. The weights' gradients are then products over all the steps at once.
#include <algorithm>
#include <cmath>

#include "primitives/backward.h"
#include "primitives/pad.h"
#include "primitives/recurrent.h"

namespace convkit::detail {
namespace {

/// Its inputs are the layer's up to the first states, and then the gradients of its outputs. It
/// gives the `terms` of math/recurrent.h, and the gradients of both first states.
struct RecurrentTerms final : PrimitiveOf<RecurrentTerms> {
  static constexpr char kName[] = "RecurrentTerms";
  static constexpr std::size_t kGradients = Recurrent::kPeepholes;
  explicit RecurrentTerms(const RecurrentOptions& options) : options(options) {}

  [[nodiscard]] Types infer(Views inputs) const override {
    const View& x = inputs[Recurrent::kInput];
    const Index hidden = inputs[Recurrent::kStateWeight].shape[2];
    const Index width = term_count(options.cell) * round_up(hidden, kTermUnit);
    const Type state = {x.dtype, {options.directions(), x.shape[1], hidden}};
    return {{x.dtype, {options.directions(), x.shape[0], x.shape[1], width}}, state, state};
  }
  void eval(Engine& engine, Views inputs, Views outputs) const override {
    const RecurrentLayer layer(engine,
                               {inputs[Recurrent::kInputWeight], inputs[Recurrent::kStateWeight],
                                inputs.or_none(Recurrent::kBias)},
                               true);
    layer.run(engine, options,
              {.x = inputs[Recurrent::kInput],
               .lengths = inputs.or_none(Recurrent::kLengths),
               .initial_h = inputs.or_none(Recurrent::kInitialH),
               .initial_c = inputs.or_none(Recurrent::kInitialC),
               .y = inputs.has(kGradients) ? inputs[kGradients].permuted({0, 2, 1, 3}) : View(),
               .final_h = inputs.or_none(kGradients + 1),
               .final_c = inputs.or_none(kGradients + 2),
               .terms = outputs[0],
               .initial_h_gradient = outputs[1],
               .initial_c_gradient = outputs[2]});
  }
  void vjp(Backward& back) const override { back.refuse(); }
  [[nodiscard]] LayoutRule layout(Views) const override { return {LayoutRule::Result::row_major}; }

  RecurrentOptions options;
};

void refuse_unusual(const Backward& back, const RecurrentOptions& options) {
  using Kind = GateActivation::Kind;
  bool is_usual =
      !options.quantize_state && !options.input_forget && !std::isfinite(options.clip) &&
      (back.inputs() <= Recurrent::kPeepholes || back.type(Recurrent::kPeepholes) == nullptr);
  for (const auto& functions : options.activations) {
    for (const GateActivation& function : functions) {
      is_usual = is_usual && (function.kind <= Kind::relu || function.kind == Kind::hard_sigmoid);
    }
  }
  if (is_usual) return;
  fail(
      ErrorCode::unsupported,
      "a recurrent layer has no gradient with peepholes, clip, input_forget, a quantised state, or "
      "an activation other than sigmoid, hard sigmoid, tanh and ReLU");
}

}  // namespace

void Recurrent::vjp(Backward& back) const {
  refuse_unusual(back, options);
  Builder& b = back.b;
  const DType dtype = back.dtype();
  const auto widened = [&](const Value& x) {
    return x && is_float(x.dtype()) ? b.cast(x, compute_type(dtype)) : x;
  };
  std::vector<Value> inputs(kPeepholes);
  for (std::size_t i = 0; i < std::min(inputs.size(), back.inputs()); ++i)
    inputs[i] = widened(back.input(i));
  for (std::size_t i = 0; i < (options.cell == RecurrentCell::lstm ? 3U : 2U); ++i)
    inputs.push_back(widened(back.grad(i)));
  const Values results = b.apply_all(RecurrentTerms(options), inputs);
  const auto give = [&](std::size_t place, FunctionRef<Value()> gradient) {
    if (place >= back.inputs() || !back.wants(place)) return;
    back.give(place, b.cast(b.reshape(gradient(), back.shape(place)), dtype));
  };
  give(kInitialH, [&] { return results[1]; });
  give(kInitialC, [&] { return results[2]; });

  const Index directions = options.directions();
  const Index gates = gate_count(options.cell);
  const Index hidden = back.shape(kStateWeight)[2];
  const Index padded = round_up(hidden, kTermUnit);
  const Index rows = back.shape()[0] * back.shape()[1];
  const Index features = back.shape()[2];
  const Value all = b.reshape(results[0], {directions, rows, term_count(options.cell) * padded});
  const auto terms = [&](Index first, Index count) {
    return b.slice(all, 2, first * padded, count * padded);
  };
  // These two give `[directions, gates, hidden, …]`.
  const auto summed = [&](const Value& sums) {
    const Index count = sums.shape()[2] / padded;
    return b.slice(b.reshape(b.reduce(Reduction::sum, sums, 2), {directions, count, padded}), 2, 0,
                   hidden);
  };
  const auto times = [&](const Value& sums, const Value& factors) {
    const Value product = b.matmul(b.permute(sums, {0, 2, 1}), factors);
    return b.slice(
        b.reshape(product, {directions, sums.shape()[2] / padded, padded, factors.shape().back()}),
        2, 0, hidden);
  };
  const Value sums = terms(0, gates);
  const bool is_gru = options.cell == RecurrentCell::gru;
  const bool resets_product = is_gru && options.linear_before_reset;

  give(kInput, [&] {
    const Value by_gate = b.reshape(inputs[kInputWeight], {directions, gates, hidden, features});
    const Value weight =
        b.apply(Pad(repeated(4, 0), {0, 0, padded - hidden, 0}, PadMode::constant, 0), {by_gate});
    const Value each = b.matmul(sums, b.reshape(weight, {directions, gates * padded, features}));
    return directions == 1 ? each
                           : b.map(ElementOp::add, b.slice(each, 0, 0, 1), b.slice(each, 0, 1, 1));
  });
  give(kInputWeight, [&] { return times(sums, b.reshape(inputs[kInput], {rows, features})); });
  give(kStateWeight, [&] {
    const auto state = [&](Index term) { return b.slice(terms(term, 1), 2, 0, hidden); };
    const Value before = state(term_count(options.cell) - 1);
    if (!is_gru) return times(sums, before);
    const Value of_gates = times(terms(0, 2), before);
    return b.concat(
        {of_gates, resets_product ? times(terms(3, 1), before) : times(terms(2, 1), state(3))}, 1);
  });
  give(kBias, [&] {
    const Value of_input = summed(sums);
    if (!resets_product) return b.concat({of_input, of_input}, 1);
    return b.concat({of_input, b.slice(of_input, 1, 0, 2), summed(terms(3, 1))}, 1);
  });
}

}  // namespace convkit::detail
