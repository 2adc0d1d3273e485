// What a `Stream` handle points to.
#pragma once

#include "api/model_state.h"
#include "model/stream.h"

namespace convkit::detail {

class StreamState {
 public:
  StreamState(Engine& engine, ModelState model, const StreamOptions& options);

  /// `operand(i)` gives each of the file's inputs and then each output's `out`, if it has one. It
  /// returns the length of the first output. Unless `results` is null, it adds to that the outputs
  /// that are not the whole of their `out`.
  Index push(model::Operands operand, NamedTensors* results);

  /// A tensor for operand `index` on memory that the caller keeps, which costs no allocation. It
  /// holds until the next call for that operand.
  Tensor borrow(std::size_t index, const View& view);

  /// Its `context` is the stream's own.
  ModelState model;
  model::Stream stream;

 private:
  std::vector<Tensor> operands_;
  std::uint64_t weights_version_ = 0;
  std::vector<Tensor> borrowed_;
};

/// Pushes tensors by name, as `StreamState::push` does, or only their first `length` elements.
Index push_named(StreamState& state, const NamedTensors& inputs, const NamedTensors& out,
                 NamedTensors* results, std::optional<Index> length = {});

/// Fails for an empty handle.
StreamState& state_of(const Stream& stream);

}  // namespace convkit::detail
