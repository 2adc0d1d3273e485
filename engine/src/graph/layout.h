// Decides where each value's elements lie: in what order, and within which other value.
#pragma once

#include <vector>

#include "graph/program.h"

namespace convkit::detail::graph {

struct Place {
  /// The value whose block of memory this one lies in: itself, what it is a view of, or the
  /// concatenation or output that it is written straight into.
  Id owner = kNone;
  /// From the start of that block, in elements.
  Index offset = 0;
  Dims strides = {};
  /// False where nothing is left to do: for inputs, constants, views, and copies of what is in
  /// place already.
  bool computed = false;
};

/// Inputs and outputs are row-major. Convolutions and pools keep channels last, the operators
/// between them follow, and so a transpose costs nothing.
std::vector<Place> lay_out(const Program& program);

/// Gives each block that is no input, constant or output a place in one arena, which blocks share
/// if their lives do not overlap. Sets `offsets`, in bytes, for each owner, and returns the size.
Index assign_arena(const Program& program, const std::vector<Place>& places,
                   std::vector<Index>& offsets);

}  // namespace convkit::detail::graph
