#include "kernels/recurrent_units.h"

namespace convkit::detail {
namespace {

/// The slope of an activation, from its result `y`.
template <class V>
struct Slope {
  CONVKIT_INLINE explicit Slope(const GateActivation& activation) {
    using Kind = GateActivation::Kind;
    const Kind kind = activation.kind;
    const bool is_smooth = kind == Kind::sigmoid || kind == Kind::tanh;
    constant = all<V>(kind == Kind::sigmoid        ? 0
                      : kind == Kind::hard_sigmoid ? activation.alpha
                                                   : 1);
    linear = all<V>(kind == Kind::sigmoid ? 1 : 0);
    square = all<V>(is_smooth ? -1 : 0);
    low = all<V>(is_smooth ? -2 : 0);
    high = all<V>(kind == Kind::hard_sigmoid ? 1 : kInfinity<double>);
  }
  CONVKIT_INLINE V operator()(V y) const {
    return ((y <= low) | (y >= high)) ? V{} : mul_add(mul_add(square, y, linear), y, constant);
  }

  V constant, linear, square;
  /// It is flat at these results and beyond them.
  V low, high;
};

/// Adds the output's gradient to the state's, and clears the terms of the rows that have ended.
template <class T>
[[gnu::noinline]] void take_output(const RecurrentStep& step) {
  using V = Vec<T>;
  for (Offset row = 0; row < step.rows; ++row) {
    if (has_ended(step, row)) {
      __builtin_memset(reinterpret_cast<T*>(step.gates) + row * step.gates_stride, 0,
                       static_cast<std::size_t>(step.gates_stride) * sizeof(T));
      continue;
    }
    T* const h = reinterpret_cast<T*>(step.h) + row * step.padded;
    for (Offset i = 0; step.y != nullptr && i < step.hidden; i += kLanes<T>) {
      const T* const y = reinterpret_cast<const T*>(step.y) + row * step.y_stride + i;
      const Offset left = step.hidden - i;
      store(h + i, load<V>(h + i) + (left < kLanes<T> ? load_first<V>(y, left) : load<V>(y)));
    }
  }
}

template <class T>
void rnn_back(const RecurrentStep& step) {
  using V = Vec<T>;
  take_output<T>(step);
  const Slope<V> slope(step.activations[0]);
  for_units<T>(step, [&](Units<T> units) {
    units.set_gate(0, flushed(load<V>(units.h)) * slope(units.gate(0)));
    store(units.h, V{});
  });
}

template <class T>
void lstm_back(const RecurrentStep& step) {
  using V = Vec<T>;
  take_output<T>(step);
  const Slope<V> of_gate(step.activations[0]);
  const Slope<V> of_candidate(step.activations[1]);
  const Slope<V> of_cell(step.activations[2]);
  for_units<T>(step, [&](Units<T> units) {
    const V input = units.gate(kInput);
    const V output = units.gate(kOutput);
    const V forget = units.gate(kForget);
    const V shown = units.gate(kCandidate);
    const V candidate = units.gate(kKeptCandidate);
    const V dh = flushed(load<V>(units.h));
    const V dc = flushed(mul_add(dh * output, of_cell(shown), load<V>(units.c)));
    units.set_gate(kInput, dc * candidate * of_gate(input));
    units.set_gate(kOutput, dh * shown * of_gate(output));
    units.set_gate(kForget, dc * units.gate(kOldCell) * of_gate(forget));
    units.set_gate(kCandidate, dc * input * of_candidate(candidate));
    store(units.c, dc * forget);
    store(units.h, V{});
  });
}

template <class T>
void gru_back(const RecurrentStep& step) {
  using V = Vec<T>;
  take_output<T>(step);
  const Slope<V> of_gate(step.activations[0]);
  const Slope<V> of_candidate(step.activations[1]);
  const bool resets_product = step.linear_before_reset;
  for_units<T>(step, [&](Units<T> units) {
    const V update = units.gate(kUpdate);
    const V candidate = units.gate(kNew);
    const V dh = flushed(load<V>(units.h));
    const V dn = dh * (1 - update) * of_candidate(candidate);
    units.set_gate(kUpdate, dh * (units.gate(kGruOldState) - candidate) * of_gate(update));
    units.set_gate(kNew, dn);
    store(units.h, dh * update);
    if (!resets_product) return;
    const V reset = units.gate(kReset);
    units.set_gate(kReset, dn * units.gate(kGruSpare) * of_gate(reset));
    units.set_gate(kGruSpare, dn * reset);
  });
}

template <class T>
void gru_reset_back(const RecurrentStep& step) {
  using V = Vec<T>;
  const Slope<V> of_gate(step.activations[0]);
  for_units<T>(step, [&](Units<T> units) {
    const V reset = units.gate(kGruSpare);
    const V term = load<V>(units.c);
    units.set_gate(kGruSpare, units.gate(kReset));
    units.set_gate(kReset, term * units.gate(kGruOldState) * of_gate(reset));
    store(units.h, mul_add(term, reset, load<V>(units.h)));
  });
}

template <class T>
constexpr RecurrentGradientKernels kKernels = {rnn_back<T>, lstm_back<T>, gru_back<T>,
                                               gru_reset_back<T>};

}  // namespace

template <>
const RecurrentGradientTable& kernel_table<RecurrentGradientTable, CONVKIT_ISA_VARIANT>() {
  static constexpr RecurrentGradientTable kTable = {{kKernels<float>, kKernels<double>}};
  return kTable;
}

}  // namespace convkit::detail
