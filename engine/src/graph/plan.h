// A program made ready to run: rewritten, its weights claimed, and its values laid out in memory.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/buffer.h"
#include "graph/layout.h"
#include "graph/passes/passes.h"

namespace convkit::detail::graph {

/// The filter that each node of a file was last given.
using Filters = std::vector<std::shared_ptr<const PackedFilter>>;

/// The memory of one run.
struct Workspace {
  /// Row-major, as the outputs are.
  std::vector<Tensor> inputs = {};
  std::vector<Tensor> outputs = {};
  Buffer arena = {};
};

class Plan {
 public:
  /// Convolutions whose constants are as before keep their entries in `filters`.
  Plan(const Machine& machine, Program program, std::span<const Rule> rules, Filters& filters);

  [[nodiscard]] const Program& program() const { return program_; }
  /// The values that are computed, in order.
  [[nodiscard]] const std::vector<Id>& layers() const { return layers_; }
  [[nodiscard]] Index arena_bytes() const { return arena_bytes_; }

  /// Allocates the outputs, and makes the arena large enough.
  void prepare(Workspace& workspace) const;
  /// The layers run in order.
  void run_layer(const Machine& machine, const Workspace& workspace, std::size_t layer) const;

 private:
  void claim_filter(Engine& engine, Value& conv, Filters& filters) const;

  Program program_;
  std::vector<Place> places_;
  std::vector<Index> offsets_;
  std::vector<Id> layers_;
  Index arena_bytes_ = 0;
};

}  // namespace convkit::detail::graph
