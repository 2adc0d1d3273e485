// A tape, from its first node to the gradients of its parameters.
#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "autodiff/tape.h"
#include "convkit/autodiff.h"

namespace convkit::detail {

struct TapeNode {
  struct Saved {
    Tensor tensor;
    std::uint32_t version = 0;
  };

  /// The public call that recorded it.
  const char* name = "";
  /// The inputs' nodes, which all come earlier; 0 for an input that is not tracked.
  std::vector<std::uint32_t> inputs = {};
  std::vector<Saved> saved = {};
  Gradient gradient = {};
  /// The sum so far of the gradients of its result.
  Tensor grad = {};
};

/// Records this thread's operators from its making until `finish`. If it ends unfinished, it
/// restores what `restore_on_failure` was given.
class Tape {
 public:
  explicit Tape(const NamedTensors& parameters);
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;
  ~Tape();

  /// Goes back from `value`, freeing each node as it passes. Call it once.
  NamedTensors finish(const Tensor& value, Context& context);

  /// 0 if the tensor is not tracked.
  [[nodiscard]] std::uint32_t node_of(const Tensor& tensor) const noexcept;

  std::uint32_t serial = 0;
  /// Node 0 is unused. Those of the parameters come next, then one for their unrecorded views.
  std::vector<TapeNode> nodes;
  /// Buffers and their earlier values.
  std::vector<std::pair<Tensor, Tensor>> undo;
  /// Runs the copies of `undo`.
  std::shared_ptr<Engine> undo_engine;

 private:
  void go_back(const Tensor& value, Engine& engine, Context& context);

  NamedTensors parameters_;
  /// Sorted. Parameters bear no mark, since tapes of several threads may share one.
  std::vector<const TensorState*> leaves_;
};

}  // namespace convkit::detail
