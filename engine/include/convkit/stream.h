// A network that runs piece by piece, along time, rows or slices.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "convkit/autodiff.h"
#include "convkit/tensor.h"

namespace convkit {

struct StreamOptions {
  /// Required. The inputs' axis along which pieces arrive. A negative one counts from the end.
  std::optional<std::int64_t> axis = {};
  /// The length of all the pieces together, where it is known. It lets those networks stream whose
  /// first results depend on it. The default is the size that the model declares, if it has one.
  std::optional<std::int64_t> length = {};
  /// The most bytes of working memory, beyond weights and the pieces themselves.
  std::optional<std::int64_t> max_memory = {};
  /// Prepares for pieces of every length up to this, so that no push allocates, takes a lock or
  /// enters the kernel, the first included. The stream then runs on its caller's thread alone.
  std::optional<std::int64_t> max_block = {};
};

struct PushOptions {
  /// Tensors to write outputs into, by name. One may be longer along the axis than its output,
  /// which then fills its start and is returned as a view.
  NamedTensors out = {};
};

namespace detail {
class StreamState;
}

/// A handle: copies are the same stream. It keeps its model's weights alive.
class CONVKIT_API Stream {
 public:
  Stream() = default;

  /// Takes the next piece of each input, and returns all of each output that is now known, which
  /// may be empty along the axis. An input without that axis, such as a gain, applies from
  /// this piece on.
  NamedTensors push(const NamedTensors& inputs, const PushOptions& options = {});
  /// The same with an `out` for every output. It returns the length of the piece of the model's
  /// first output. After the first few pieces of a length it allocates nothing.
  std::int64_t push_into(const NamedTensors& inputs, const NamedTensors& out);
  /// The same for the first `length` elements along the axis of each input that has it.
  std::int64_t push_into(const NamedTensors& inputs, const NamedTensors& out, std::int64_t length);
  /// The same on the host's own row-major arrays, in the order and the types of the model's inputs
  /// and outputs. The outputs have room for `capacity` elements along the axis. The other sizes are
  /// those that the model declares, with a batch of 1, or else those of the last piece.
  std::int64_t push_into(std::span<const void* const> inputs, std::int64_t length,
                         std::span<void* const> outputs, std::int64_t capacity);
  /// Ends the input, and returns the rest of each output.
  NamedTensors flush();
  /// Starts again, on an input that may have another shape.
  void reset();
  /// How far the outputs lag behind the inputs at most, counted in the inputs' elements along the
  /// axis. It is 0 for a causal network.
  [[nodiscard]] std::int64_t delay() const;

 private:
  friend struct detail::Access;
  std::shared_ptr<detail::StreamState> state_;
};

}  // namespace convkit
