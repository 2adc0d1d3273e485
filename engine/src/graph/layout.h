// Decides where each value's elements lie: in what order, and within which other value.
#pragma once

#include <vector>

#include "graph/graph.h"

namespace convkit::detail::graph {

struct Place {
  /// The value whose block of memory this one lies in: itself, what it is a view of, or the
  /// concatenation or output that it is written straight into.
  Id owner = kNone;
  /// From the start of that block, in elements.
  Index offset = 0;
  Dims strides = {};
  /// False where nothing is left to do: for inputs, views, and copies of what is in place already.
  bool computed = false;
  /// The size of its own block, if it has one.
  Index bytes = 0;
};

/// Gives a place for each placeholder, by its number. Inputs and outputs are row-major.
/// Convolutions and pools keep channels last and the operators between them follow, so a transpose
/// costs nothing.
std::vector<Place> lay_out(const Graph& graph);

/// Gives each block that is no input or output a place in one arena, which blocks share if their
/// lifetimes do not overlap. Sets `offsets`, in bytes, for each owner, and returns the size.
Index assign_arena(const Graph& graph, const std::vector<Place>& places,
                   std::vector<Index>& offsets);

}  // namespace convkit::detail::graph
