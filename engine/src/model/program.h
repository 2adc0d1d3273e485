// Cuts a graph where a shape or a branch depends on data, so that each part can keep its plans.
//
// A network without such a place is one segment. Otherwise all that leads up to the first is one,
// however often the later ones must be planned again.
#pragma once

#include <vector>

#include "model/network.h"

namespace convkit::detail::model {

/// The steps that run a body, in order.
struct Program {
  struct Input {
    Id name = kNone;
    /// Whether the lowering reads its elements, so that each of their values needs its own plan.
    bool is_known = false;
    /// For the first segment: its place among the network's inputs, or `kNone` for the seed.
    Id place = kNone;
  };

  /// A segment, whose nodes are planned together, or a single node that runs on tensors.
  struct Step {
    std::vector<const Node*> nodes = {};
    /// A number for each segment of the network, from 0 up, or `kNone` for a single node.
    Id segment = kNone;
    /// Of a segment. Weights, and what follows from them alone, are in neither list.
    std::vector<Input> inputs = {};
    std::vector<Id> outputs = {};
    /// Where the first segment does all the work: the place of each output among the network's.
    std::vector<Id> places = {};
    /// Of a single node: a program for each of its bodies.
    std::vector<Program> bodies = {};
    /// The names that no later step reads.
    std::vector<Id> last_uses = {};
  };

  /// Whether one segment computes each of the outputs, and none is an input or a constant.
  [[nodiscard]] bool is_one_plan() const { return !steps[0].places.empty(); }

  std::vector<Step> steps;
};

/// The program of the main graph. Its first step is a segment. It points into `network`.
Program make_program(const Network& network, Id& segment_count);

}  // namespace convkit::detail::model
