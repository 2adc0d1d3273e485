// A program made ready to run: rewritten, its weights claimed, and its values laid out in memory.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "graph/layout.h"
#include "graph/passes/passes.h"

namespace convkit::detail::graph {

/// The filter that each node of a file was last given.
using Filters = std::vector<std::shared_ptr<const PackedFilter>>;

class Plan {
 public:
  /// Convolutions whose constants are as before keep their entries in `filters`.
  Plan(const Machine& machine, Program program, std::span<const Rule> rules, Filters& filters);

  [[nodiscard]] const Program& program() const { return program_; }
  /// The values that are computed, in order.
  [[nodiscard]] const std::vector<Id>& layers() const { return layers_; }
  [[nodiscard]] Index arena_bytes() const { return arena_bytes_; }

  /// `inputs` are row-major, and `arena` starts on a cache line. `before(i)` is called before
  /// layer `i`, and with the number of layers after the last; it may throw.
  std::vector<Tensor> run(const Machine& machine, std::span<const Tensor> inputs, std::byte* arena,
                          FunctionRef<void(std::size_t)> before) const;

 private:
  void claim_filter(Engine& engine, Value& conv, Filters& filters) const;

  Program program_;
  std::vector<Place> places_;
  std::vector<Index> offsets_;
  std::vector<Id> layers_;
  Index arena_bytes_ = 0;
};

}  // namespace convkit::detail::graph
