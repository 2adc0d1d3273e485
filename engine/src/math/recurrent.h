// The recurrent layers RNN, GRU and LSTM, with the meaning and the gate order that ONNX gives them.
#pragma once

#include <array>
#include <cstdint>
#include <limits>

#include "core/buffer.h"
#include "core/view.h"
#include "kernels/recurrent.h"

namespace convkit::detail {

class Engine;

enum class RecurrentCell : std::uint8_t { rnn, gru, lstm };
enum class RecurrentDirection : std::uint8_t { forward, reverse, bidirectional };

constexpr Index gate_count(RecurrentCell cell) {
  return cell == RecurrentCell::lstm ? 4 : cell == RecurrentCell::gru ? 3 : 1;
}

/// The terms that the way back keeps of each step, of which the gates come first and the earlier
/// hidden state last. Each is padded to a multiple of `kTermUnit` elements.
constexpr Index term_count(RecurrentCell cell) {
  return cell == RecurrentCell::lstm ? 7 : cell == RecurrentCell::gru ? 5 : 2;
}
inline constexpr Index kTermUnit = 16;

struct RecurrentOptions {
  RecurrentCell cell = RecurrentCell::lstm;
  RecurrentDirection direction = RecurrentDirection::forward;
  /// For each direction, ONNX's f, g and h. An RNN uses the first, and a GRU the first two.
  std::array<std::array<GateActivation, 3>, 2> activations = {};
  /// Bounds the sums that go into the gates' activations.
  double clip = std::numeric_limits<double>::infinity();
  /// An LSTM's forget gate is 1 minus its input gate.
  bool input_forget = false;
  /// A GRU's reset gate multiplies the recurrent product, as in PyTorch, and not the state.
  bool linear_before_reset = false;
  /// An LSTM's recurrent product reads the state rounded to 8 bits over its own range, as in ONNX
  /// Runtime's DynamicQuantizeLSTM. Up to 60 sequences share one range.
  bool quantize_state = false;

  [[nodiscard]] Index directions() const {
    return direction == RecurrentDirection::bidirectional ? 2 : 1;
  }
};

/// A view without data is absent, and stands for zeros. `hidden` is at least 1.
struct RecurrentWeights {
  View input;      // [directions, gates * hidden, inputs]
  View recurrent;  // [directions, gates * hidden, hidden]
  View bias;       // [directions, 2 * gates * hidden]
  View peepholes;  // [directions, 3 * hidden]
};

/// All but `x` may be absent. A batch-first layout is a permutation of these views.
struct RecurrentViews {
  View x;          // [steps, batch, inputs]
  View lengths;    // [batch]
  View initial_h;  // [directions, batch, hidden], as are the other three states.
  View initial_c;
  View y;  // [steps, directions, batch, hidden]
  View final_h;
  View final_c;
  /// With `terms`, the layer goes forward and then back. `y` and the final states are then the
  /// gradients of those, which it reads.
  View terms = {};  // [directions, steps, batch, terms * padded], row-major
  View initial_h_gradient = {};
  View initial_c_gradient = {};
};

/// A layer's weights, packed for one engine's kernels. Their shapes tell the kind of cell.
class RecurrentLayer {
 public:
  RecurrentLayer(Engine& engine, const RecurrentWeights& weights, bool goes_back = false);

  /// Past a sequence's length `y` is 0, and a sequence of length 0 ends with states of 0. A length
  /// outside `[0, steps]` is `invalid_argument`.
  void run(Engine& engine, const RecurrentOptions& options, const RecurrentViews& views) const;

 private:
  class Run;

  /// A matrix in the panels that the product kernels read. Each gate is padded to whole vectors.
  struct Matrix {
    Buffer panels;
    const std::byte* bias = nullptr;
    Offset depth = 0;
    Offset columns = 0;
  };
  struct Direction {
    Matrix input;
    Matrix recurrent;
    /// The recurrent weights of a GRU's third gate, whose product waits for the reset gate.
    Matrix candidate;
    const std::byte* peepholes = nullptr;
    /// The transposes of those two, for the way back.
    Matrix recurrent_back;
    Matrix candidate_back;
  };

  [[nodiscard]] Matrix pack(Engine& engine, const View& weights) const;
  [[nodiscard]] Matrix pack_transposed(Engine& engine, const View& weights) const;

  DType dtype_;
  const GemmKernels* gemm_;
  const RecurrentKernels* kernels_;
  Offset hidden_;
  Offset padded_;
  /// The biases and the peepholes, which `directions_` points into.
  Buffer vectors_;
  std::array<Direction, 2> directions_;
};

}  // namespace convkit::detail
