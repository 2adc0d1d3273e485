// What a `Stream` handle points to.
#pragma once

#include "api/model_state.h"
#include "model/stream.h"

namespace convkit::detail {

class StreamState {
 public:
  StreamState(Engine& engine, ModelState model, const StreamOptions& options)
      : model(std::move(model)), stream(engine, this->model.planner, options) {}

  /// `operand(i)` gives each of the file's inputs and then each output's `out`, if it has one. It
  /// returns the length of the first output. Unless `results` is null, it adds to that the outputs
  /// that are not the whole of their `out`.
  Index push(model::Operands operand, NamedTensors* results);

  /// Its `context` is the stream's own.
  ModelState model;
  model::Stream stream;

 private:
  std::vector<Tensor> operands_;
};

/// Pushes tensors by name, as `StreamState::push` does.
Index push_named(StreamState& state, const NamedTensors& inputs, const NamedTensors& out,
                 NamedTensors* results);

/// Fails for an empty handle.
StreamState& state_of(const Stream& stream);

}  // namespace convkit::detail
