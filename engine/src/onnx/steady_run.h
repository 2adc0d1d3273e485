// Runs into the caller's tensors that allocate nothing and take no lock, once they are warm.
#pragma once

#include <atomic>
#include <mutex>

#include "onnx/network.h"

namespace convkit::detail::onnx {

/// The tensor for each of a file's inputs and then for each of its outputs, or `Tensor{}`.
using Operands = FunctionRef<Tensor(std::size_t)>;

/// Keeps an arena and a list of plans for each context that runs one network.
class SteadyRuns {
 public:
  SteadyRuns() = default;
  SteadyRuns(const SteadyRuns&) = delete;
  SteadyRuns& operator=(const SteadyRuns&) = delete;
  ~SteadyRuns();

  /// Runs, and adds all the outputs to `results` unless that is null. It returns false, having
  /// written nothing, for a run that needs `Run`: one of several segments, or with a large arena.
  bool run(Network& network, const Context& context, Operands operands, const RunOptions& options,
           NamedTensors* results);

 private:
  struct Slot;
  class Pass;
  Slot& take_slot(const Context& context);

  /// A list that only grows, so that it can be read without the lock.
  std::atomic<Slot*> slots_ = nullptr;
  std::mutex mutex_;
};

/// Checks that `outs[index]` can take that output, which was computed as `type`, and that it
/// overlaps no earlier one. It notes the write.
void claim_output(const File& file, Inputs outs, std::size_t index, const Type& type);

}  // namespace convkit::detail::onnx
