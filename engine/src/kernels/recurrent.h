// The parts of one step of a recurrent layer: a row times a packed matrix, and the gates.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/gemm.h"

namespace convkit::detail {

/// A function that ONNX allows for a gate, with the meaning that it gives `alpha` and `beta`.
struct GateActivation {
  enum class Kind : std::uint8_t {
    sigmoid,
    tanh,
    relu,
    affine,            // alpha * x + beta
    leaky_relu,        // x >= 0 ? x : alpha * x
    thresholded_relu,  // x > alpha ? x : 0
    scaled_tanh,       // alpha * tanh(beta * x)
    hard_sigmoid,      // clamp(alpha * x + beta, 0, 1)
    elu,               // x >= 0 ? x : alpha * (exp(x) - 1)
    softsign,          // x / (1 + |x|)
    softplus,
  };
  Kind kind = Kind::sigmoid;
  double alpha = 0;
  double beta = 0;
};

/// One step for `rows` sequences. Each gate and state of a row takes `padded` elements, which is
/// `hidden` rounded up to whole vectors. The kernels overwrite `gates`.
struct RecurrentStep {
  Offset rows = 0;
  Offset hidden = 0;
  Offset padded = 0;
  /// `[rows, gates, padded]`: the sums that go into the activations, in ONNX's order.
  std::byte* gates = nullptr;
  Offset gates_stride = 0;
  /// The hidden state, `[rows, padded]`.
  std::byte* h = nullptr;
  /// `[rows, padded]`: an LSTM's cell state, or the recurrent term of a GRU's candidate.
  std::byte* c = nullptr;
  /// ONNX's f, g and h.
  const GateActivation* activations = nullptr;
  /// The bound on the sums. It may be infinite.
  double clip = 0;
  /// `[3, padded]` for the input, output and forget gates, or null.
  const std::byte* peepholes = nullptr;
  bool input_forget = false;
  bool linear_before_reset = false;
  /// A row whose length is at most `time` keeps its state and outputs zeros. Null means no such
  /// row.
  const std::int64_t* lengths = nullptr;
  Offset time = 0;
  /// Takes exactly `hidden` elements of each row's new state, unless it is null.
  std::byte* y = nullptr;
  Offset y_stride = 0;
  /// Whether each row of `gates` has room for what the way back needs. After an LSTM's gates come
  /// its candidate, the cell state and the hidden state from before the step. After a GRU's come
  /// its reset gate or the recurrent term, and the hidden state. After an RNN's comes that alone.
  bool keeps_terms = false;
};

struct RecurrentKernels {
  /// `GemmKernels::multiply` for one row and one segment, with the same bits. It reads several
  /// panels at once, to have enough sums in flight. `columns` is whole vectors; there is no clamp.
  void (*multiply_row)(const Gemm& gemm);
  void (*rnn)(const RecurrentStep& step);
  void (*lstm)(const RecurrentStep& step);
  /// Activates the update and reset gates. Without `linear_before_reset` it also multiplies the
  /// reset gate by the state, which gives the input of the candidate's product.
  void (*gru_gates)(const RecurrentStep& step);
  void (*gru_state)(const RecurrentStep& step);
  /// Rounds `h` in place to 256 levels that span it and 0, as ONNX's DynamicQuantizeLinear does.
  /// Rows that have ended take no part.
  void (*quantize_state)(const RecurrentStep& step);
};

/// `engine.kernels<RecurrentTable>().of[dtype == DType::float64]`.
struct RecurrentTable {
  RecurrentKernels of[2];
};

/// The way back reads what a step has kept, and replaces each gate with the gradient of its sum.
/// `h`, `c` and `y` hold gradients. To `h`, the caller adds the gates' times the state's weights.
struct RecurrentGradientKernels {
  void (*rnn_back)(const RecurrentStep& step);
  void (*lstm_back)(const RecurrentStep& step);
  /// With `linear_before_reset` this is all, and the fourth term becomes its own gradient.
  void (*gru_back)(const RecurrentStep& step);
  /// Without it, this takes the gradient of the reset state from `c`, and leaves that state as the
  /// fourth term.
  void (*gru_reset_back)(const RecurrentStep& step);
};

struct RecurrentGradientTable {
  RecurrentGradientKernels of[2];
};

}  // namespace convkit::detail
