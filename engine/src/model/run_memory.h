// What a run works with. A run into the caller's tensors leaves it for the next on that context.
#pragma once

#include <atomic>
#include <mutex>

#include "model/call.h"
#include "model/planner.h"

namespace convkit::detail::model {

struct RunMemory {
  /// A program that is running: the main one, or a body within it.
  struct Frame {
    const Program* program;
    std::size_t step = 0;
    /// The node at that step, once it has begun to run bodies.
    std::unique_ptr<Call> call = {};
  };
  /// A plan of the first segment. For each of its inputs and then outputs, it has a tensor that
  /// stands in for the caller's, once one has been needed.
  struct Size {
    std::shared_ptr<const SegmentPlan> plan;
    std::vector<Tensor> staged;
  };

  /// Keeps as many as a planner does.
  void drop_old_sizes();

  std::shared_ptr<Planner::State> state = nullptr;
  /// In LRU order, newest last.
  std::vector<Size> sizes = {};
  graph::Workspace workspace = {};
  Tensor seed = {};

  // These are emptied after each run, and keep only their capacity.
  std::vector<Tensor> operands = {};
  std::vector<Frame> frames = {};
  /// Of the segment that is running.
  std::vector<Tensor> inputs = {};
  std::vector<Tensor> outputs = {};
};

/// Keeps a `RunMemory` for each context that runs one network.
class RunMemories {
  struct Slot;

 public:
  class Lease {
   public:
    /// With null, the memory is new, and ends with the lease.
    Lease(RunMemories* memories, const Context& context);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    RunMemory* operator->() const { return memory_; }

   private:
    RunMemory own_;
    Slot* slot_ = nullptr;
    RunMemory* memory_ = &own_;
  };

  RunMemories() = default;
  RunMemories(const RunMemories&) = delete;
  RunMemories& operator=(const RunMemories&) = delete;
  ~RunMemories();

 private:
  Slot& take_slot(const Context& context);

  /// A list that only grows, so that it can be read without the lock.
  std::atomic<Slot*> slots_ = nullptr;
  std::mutex mutex_;
};

}  // namespace convkit::detail::model
