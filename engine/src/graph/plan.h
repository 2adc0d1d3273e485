// A graph made ready to run: its weights packed, and its values laid out in memory.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/buffer.h"
#include "graph/graph.h"
#include "primitives/prepared.h"

namespace convkit::detail::graph {

/// The memory of one run. A layer needs only the inputs and outputs that it touches.
struct Workspace {
  /// Sets the inputs and outputs. The caller keeps the tensors alive.
  void bind(Inputs given_inputs, Inputs given_outputs);

  /// Row-major, as the outputs are.
  std::vector<View> inputs = {};
  std::vector<View> outputs = {};
  /// At least `Plan::arena_bytes` long.
  Buffer arena = {};
};

/// It does not change once it is made, so several threads may run it.
class Plan {
 public:
  /// A node that is computed.
  struct Layer {
    std::shared_ptr<const Primitive> primitive;
    /// Its own origin, and then those that were fused into it. Empty for the copy into an output.
    std::vector<const Origin*> origins;
    /// Its inputs and then its outputs are the plan's operands from this one on.
    std::size_t first = 0;
    std::size_t inputs = 0;
    std::size_t outputs = 0;
    double flops = 0;
  };

  /// `graph` has no dead nodes. Its primitives find earlier plans' packed weights in `cache`.
  Plan(const Graph& graph, PreparedCache& cache);

  [[nodiscard]] const std::vector<Layer>& layers() const { return layers_; }
  /// The type of a layer's first output.
  [[nodiscard]] Type type_of(const Layer& layer) const;
  /// About what it takes itself, with the constants that nothing else holds.
  [[nodiscard]] Index own_bytes() const;
  [[nodiscard]] Index arena_bytes() const { return arena_bytes_; }
  [[nodiscard]] const std::vector<Type>& output_types() const { return output_types_; }
  /// How many layers it takes to compute the first `count` outputs.
  [[nodiscard]] std::size_t layers_for(std::size_t count) const;
  /// For each input and then each output, whether a layer from `first_layer` on reads it.
  [[nodiscard]] std::vector<bool> read_from(std::size_t first_layer) const;

  [[nodiscard]] std::vector<Tensor> allocate_outputs() const;
  /// The layers must run in order.
  void run_layer(Engine& engine, const Workspace& workspace, std::size_t index) const;

 private:
  struct LayerOperand {
    enum class Block : std::uint8_t { absent, constant, arena, input, output };

    Block block = Block::absent;
    /// Which input or output.
    Id index = 0;
    /// In bytes, from the start of the block.
    Index offset = 0;
    /// Its `data` is set for a constant alone.
    View view = {};
  };

  std::vector<Layer> layers_;
  std::vector<LayerOperand> operands_;
  std::vector<Tensor> constants_;
  std::vector<Type> output_types_;
  /// For each output, the number of layers after which it is complete.
  std::vector<std::size_t> completions_;
  std::size_t input_count_;
  Index arena_bytes_ = 0;
};

}  // namespace convkit::detail::graph
