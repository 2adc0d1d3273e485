// Lowers a file to a program, for one set of input sizes.
#pragma once

#include <span>

#include "convkit/error.h"
#include "graph/builder.h"

namespace convkit::detail::graph {

/// A tensor that a program is handed on each run. With `elements`, it is a constant instead.
struct Given {
  Id name = kNone;
  Shape shape = {};
  DType dtype = DType::float32;
  Tensor elements = {};
};

/// Fills the builder's program. Its inputs are `given`, in that order: the file's own, and any
/// weights that are not to be constants. Each output is a `Kind::cast` of its own, and so a copy.
///
/// `fixed` has an entry for each name, which starts as its weight if it has one. What follows from
/// these alone is added, so that programs of other sizes share it.
///
/// A node that cannot take its inputs is named in an error, whose code is `misfit`.
void trace(Builder& builder, const File& file, std::span<const Given> given,
           std::vector<Tensor>& fixed, ErrorCode misfit);

}  // namespace convkit::detail::graph
