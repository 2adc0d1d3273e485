#include "kernels/recurrent.h"

#include "kernels/recurrent_units.h"

namespace convkit::detail {
namespace {

/// Covers the columns from `column` on with runs of `Vectors` vectors, and then with shorter runs.
template <class T, int Vectors>
CONVKIT_INLINE void multiply_columns(const Gemm& g, Offset column) {
  using V = Vec<T>;
  constexpr int kL = kLanes<T>;
  constexpr int kPanel = isa::kMicrotileVectors * kL;
  const T* bias = g.accumulate ? nullptr : reinterpret_cast<const T*>(g.bias);
  for (; column + Vectors * kL <= g.columns; column += Vectors * kL) {
    V sums[Vectors];
    for_tile<1, Vectors>(
        [&](int, int n) { sums[n] = bias != nullptr ? load<V>(bias + column + n * kL) : V{}; });
    const T* a = reinterpret_cast<const T*>(g.a) + g.a_rows[0];
    const T* b = reinterpret_cast<const T*>(g.b) + column / kPanel * g.b_panel + column % kPanel;
    const Offset a_step = g.a_step;
    const Offset b_panel = g.b_panel;
    for (const T* end = b + g.depth * kPanel; b != end; a += a_step, b += kPanel) {
      const V x = splat<V>(*a);
      for_tile<1, Vectors>([&](int, int n) {
        sums[n] = mul_add(x, load<V>(b + n * kL / kPanel * b_panel + n * kL % kPanel), sums[n]);
      });
    }
    T* c = reinterpret_cast<T*>(g.c) + g.c_rows[0] + column;
    if (g.accumulate) for_tile<1, Vectors>([&](int, int n) { sums[n] += load<V>(c + n * kL); });
    for_tile<1, Vectors>([&](int, int n) { store(c + n * kL, sums[n]); });
  }
  if constexpr (Vectors > 1) multiply_columns<T, sizeof(T) == 4 ? Vectors / 2 : 1>(g, column);
}

template <class T>
void multiply_row(const Gemm& g) {
  multiply_columns<T, sizeof(T) == 4 ? 8 : 4>(g, 0);
}

template <class V>
[[gnu::noinline]] V apply_any(const GateActivation& activation, V x) {
  using Kind = GateActivation::Kind;
  const V alpha = all<V>(activation.alpha);
  const V beta = all<V>(activation.beta);
  switch (activation.kind) {
    case Kind::sigmoid:
      return times_sigmoid(all<V>(1), x);
    case Kind::tanh:
    case Kind::scaled_tanh: {
      const bool scaled = activation.kind == Kind::scaled_tanh;
      const V y = tanh(scaled ? beta * x : x);
      return scaled ? alpha * y : y;
    }
    case Kind::relu:
      return max(x, V{});
    case Kind::affine:
      return mul_add(alpha, x, beta);
    case Kind::leaky_relu:
      return x < 0 ? alpha * x : x;
    case Kind::thresholded_relu:
      return x <= alpha ? V{} : x;
    case Kind::hard_sigmoid:
      return min(max(mul_add(alpha, x, beta), V{}), all<V>(1));
    case Kind::elu:
      return x < 0 ? alpha * exp_minus_one(x) : x;
    case Kind::softsign:
      return x / (abs(x) + 1);
    case Kind::softplus:
      return softplus(x);
  }
  return x;
}

/// Clips and activates `count` gates from gate `first` on, in place.
template <class T>
[[gnu::noinline]] void activate(const RecurrentStep& step, int function, int first, int count,
                                double clip) {
  using V = Vec<T>;
  const GateActivation& activation = step.activations[function];
  const V high = splat<V>(static_cast<T>(clip));
  const Offset rows = step.rows;
  const Offset stride = step.gates_stride;
  const Offset length = count * step.padded;
  T* const gates = reinterpret_cast<T*>(step.gates) + first * step.padded;
  const auto apply = [&](auto f) __attribute__((always_inline)) {
    for (Offset row = 0; row < rows; ++row) {
      for (T *at = gates + row * stride, *end = at + length; at != end; at += kLanes<T>) {
        store(at, f(min(max(load<V>(at), -high), high)));
      }
    }
  };
  if constexpr (sizeof(T) == 4) {
    if (activation.kind == GateActivation::Kind::sigmoid) {
      return apply([](V x) { return times_sigmoid(all<V>(1), x); });
    }
    if (activation.kind == GateActivation::Kind::tanh) return apply([](V x) { return tanh(x); });
  }
  apply([&](V x) { return apply_any(activation, x); });
}

template <class T>
[[gnu::noinline]] void write_output(const RecurrentStep& step) {
  using V = Vec<T>;
  if (step.y == nullptr) return;
  const Offset hidden = step.hidden;
  for (Offset row = 0; row < step.rows; ++row) {
    const bool ended = has_ended(step, row);
    const T* h = reinterpret_cast<const T*>(step.h) + row * step.padded;
    T* y = reinterpret_cast<T*>(step.y) + row * step.y_stride;
    Offset i = 0;
    for (; i + kLanes<T> <= hidden; i += kLanes<T>) store(y + i, ended ? V{} : load<V>(h + i));
    if (i < hidden) store_first(y + i, ended ? V{} : load<V>(h + i), hidden - i);
  }
}

template <class T>
void rnn(const RecurrentStep& step) {
  activate<T>(step, 0, 0, 1, step.clip);
  for_units<T>(step, [&](Units<T> units) {
    if (step.keeps_terms) units.set_gate(1, load<Vec<T>>(units.h));
    store(units.h, flushed(units.gate(0)));
  });
  write_output<T>(step);
}

template <class T>
void lstm(const RecurrentStep& step) {
  using V = Vec<T>;
  const bool peepholes = step.peepholes != nullptr;
  if (peepholes) {
    for_units<T>(step, [](Units<T> units) {
      units.add_peephole(kInput);
      units.add_peephole(kForget);
    });
    activate<T>(step, 0, kForget, 1, step.clip);
  }
  activate<T>(step, 0, kInput, peepholes ? 1 : 3, step.clip);
  activate<T>(step, 1, kCandidate, 1, step.clip);
  const bool coupled = step.input_forget;
  const bool keeps = step.keeps_terms;
  for_units<T>(step, [&](Units<T> units) {
    const V forget = coupled ? 1 - units.gate(kInput) : units.gate(kForget);
    const V c = mul_add(forget, load<V>(units.c), units.gate(kInput) * units.gate(kCandidate));
    if (keeps) {
      units.set_gate(kKeptCandidate, units.gate(kCandidate));
      units.set_gate(kOldCell, load<V>(units.c));
      units.set_gate(kLstmOldState, load<V>(units.h));
    }
    store(units.c, flushed(c));
    units.set_gate(kCandidate, c);
    if (peepholes) units.add_peephole(kOutput);
  });
  if (peepholes) activate<T>(step, 0, kOutput, 1, step.clip);
  // As in ONNX Runtime, the clip does not apply to the cell state.
  activate<T>(step, 2, kCandidate, 1, kInfinity<double>);
  for_units<T>(
      step, [](Units<T> units) { store(units.h, units.gate(kOutput) * units.gate(kCandidate)); });
  write_output<T>(step);
}

template <class T>
void gru_gates(const RecurrentStep& step) {
  activate<T>(step, 0, kUpdate, 2, step.clip);
  if (step.linear_before_reset) return;
  for_units<T>(step, [&](Units<T> units) {
    if (step.keeps_terms) units.set_gate(kGruSpare, units.gate(kReset));
    units.set_gate(kReset, units.gate(kReset) * load<Vec<T>>(units.h));
  });
}

template <class T>
void gru_state(const RecurrentStep& step) {
  using V = Vec<T>;
  const bool reset = step.linear_before_reset;
  const bool keeps = step.keeps_terms;
  for_units<T>(step, [&](Units<T> units) {
    if (keeps) units.set_gate(kGruOldState, load<V>(units.h));
    if (keeps && reset) units.set_gate(kGruSpare, load<V>(units.c));
    const V factor = reset ? units.gate(kReset) : splat<V>(1);
    units.set_gate(kNew, mul_add(factor, load<V>(units.c), units.gate(kNew)));
  });
  activate<T>(step, 1, kNew, 1, step.clip);
  for_units<T>(step, [](Units<T> units) {
    const V update = units.gate(kUpdate);
    store(units.h, flushed(mul_add(1 - update, units.gate(kNew), update * load<V>(units.h))));
  });
  write_output<T>(step);
}

template <class T>
void quantize_state(const RecurrentStep& step) {
  using V = Vec<T>;
  V lows = {};
  V highs = {};
  for_units<T>(step, [&](Units<T> units) {
    const Offset first = (units.h - reinterpret_cast<T*>(step.h)) % step.padded;
    const V h = iota<V>() < static_cast<T>(step.hidden - first) ? load<V>(units.h) : V{};
    lows = min(lows, h);
    highs = max(highs, h);
  });
  T lanes[2][kLanes<T>];
  store(lanes[0], lows);
  store(lanes[1], highs);
  T low = 0;
  T high = 0;
  for (int lane = 0; lane < kLanes<T>; ++lane) {
    low = lesser(low, lanes[0][lane]);
    high = -lesser(-high, -lanes[1][lane]);
  }
  if (low == high) return;
  const V scale = splat<V>((high - low) / 255);
  const V lowest = round(splat<V>(low) / scale);
  for_units<T>(step, [&](Units<T> units) {
    store(units.h, fake_quantize(load<V>(units.h), scale, lowest));
  });
}

template <class T>
constexpr RecurrentKernels kKernels = {multiply_row<T>, rnn<T>,       lstm<T>,
                                       gru_gates<T>,    gru_state<T>, quantize_state<T>};

}  // namespace

template <>
const RecurrentTable& kernel_table<RecurrentTable, CONVKIT_ISA_VARIANT>() {
  static constexpr RecurrentTable kTable = {{kKernels<float>, kKernels<double>}};
  return kTable;
}

}  // namespace convkit::detail
