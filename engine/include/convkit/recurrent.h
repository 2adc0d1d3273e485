// Recurrent layers with PyTorch's weights. They have gradients, trace to one ONNX node, and stream.
#pragma once

#include "convkit/context.h"
#include "convkit/tensor.h"

namespace convkit {

/// The order in which a layer takes the steps. `bidirectional` takes both, and joins their outputs.
enum class Direction { forward, reverse, bidirectional };

/// The weights of one of PyTorch's layers. An LSTM's gates are input, forget, cell and output, and
/// a GRU's are reset, update and new.
struct GateWeights {
  /// `[gates * hidden, features]`.
  Tensor weight_ih = {};
  /// `[gates * hidden, hidden]`.
  Tensor weight_hh = {};
  /// Optional. `[gates * hidden]`, added to the product with the input.
  Tensor bias_ih = {};
  /// Optional. `[gates * hidden]`, added to the product with the state.
  Tensor bias_hh = {};
  /// Optional. The second direction's `weight_ih`, in a bidirectional layer.
  Tensor weight_ih_reverse = {};
  /// Optional. Its `weight_hh`.
  Tensor weight_hh_reverse = {};
  /// Optional. Its `bias_ih`.
  Tensor bias_ih_reverse = {};
  /// Optional. Its `bias_hh`.
  Tensor bias_hh_reverse = {};
};

struct GruOptions {
  Direction direction = Direction::forward;
  /// Each sequence's number of steps, as integers. Beyond it, the output is 0 and the state stays.
  Tensor lengths = {};
  /// The first hidden state, `[directions, batch, hidden]`. The default is zeros.
  Tensor hidden = {};
};

struct LstmOptions {
  Direction direction = Direction::forward;
  Tensor lengths = {};
  Tensor hidden = {};
  /// The first cell state, of the same shape. The default is zeros.
  Tensor cell = {};
};

struct GruResult {
  /// The hidden state after each step, `[batch, time, directions * hidden]`.
  Tensor output;
  /// The last hidden state, `[directions, batch, hidden]`.
  Tensor hidden;
};

struct LstmResult {
  Tensor output;
  Tensor hidden;
  /// The last cell state.
  Tensor cell;
};

/// `x` is `[batch, time, features]`.
CONVKIT_API GruResult gru(const Tensor& x, const GateWeights& weights,
                          const GruOptions& options = {}, Context& context = default_context());
CONVKIT_API LstmResult lstm(const Tensor& x, const GateWeights& weights,
                            const LstmOptions& options = {}, Context& context = default_context());

}  // namespace convkit
