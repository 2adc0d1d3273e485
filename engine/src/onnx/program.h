// Cuts a graph where a shape or a branch depends on data, so that each part can keep its plans.
//
// A network without such a place is one segment. Otherwise all that leads up to the first is one,
// however often the later ones must be planned again.
#pragma once

#include <vector>

#include "onnx/file.h"

namespace convkit::detail::onnx {

/// The steps that run a body, in order.
struct Program {
  struct Input {
    Id name = kNone;
    /// Whether the lowering reads its elements, so that each of their values needs its own plan.
    bool is_known = false;
  };

  /// A segment, whose nodes are planned together, or a single node that runs on tensors.
  struct Step {
    std::vector<const Node*> nodes = {};
    /// A number for each segment of the file, from 0 up, or `kNone` for a single node.
    Id segment = kNone;
    /// Of a segment. Weights, and what follows from them alone, are in neither list.
    std::vector<Input> inputs = {};
    std::vector<Id> outputs = {};
    /// Of a single node: a program for each of its bodies.
    std::vector<Program> bodies = {};
    /// The names that no later step reads.
    std::vector<Id> last_uses = {};
  };

  std::vector<Step> steps;
};

/// The program of the main graph. Its first step is a segment. It points into `file`.
Program make_program(const File& file, Id& segment_count);

}  // namespace convkit::detail::onnx
