// The part of a streamed graph that follows from inputs without the stream's axis, such as a gain.
// Its results are computed again whenever those inputs change.
#pragma once

#include <vector>

#include "graph/graph.h"

namespace convkit::detail::graph {

class Conditions {
 public:
  /// `inputs` is empty, or has a tensor for each of the graph's inputs that is such a condition.
  Conditions(const Graph& graph, Inputs inputs);

  /// The tensor that holds a value of that graph, or `Tensor{}` if it is not part of this.
  [[nodiscard]] Tensor find(const Value& value) const;
  /// Computes all of it from the present elements of the inputs. A repeated call allocates nothing.
  void update(Engine& engine) const;

 private:
  struct Step {
    std::shared_ptr<const Primitive> primitive;
    /// The inputs and then the outputs.
    std::vector<Tensor> operands;
    std::size_t inputs;
    std::vector<const View*> views = {};
  };

  /// By the number of the value.
  std::vector<Tensor> tensors_;
  std::vector<Step> steps_;
};

}  // namespace convkit::detail::graph
