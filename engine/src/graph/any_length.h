// Decides whether a pipeline that was made for one length of its input serves every other.
//
// A network can depend on its length in two ways. It may round the length, as a stride with `same`
// padding does, and then it repeats with some period. Or it may compare the length with a number.
// The first kind shows when the network is lowered at lengths that move each stride's phase. The
// second is found from the tests that lowering makes on sizes, however far away the threshold lies.
#pragma once

#include <memory>

#include "graph/pipeline.h"
#include "graph/size_tests.h"

namespace convkit::detail::graph {

/// Lowers a network at a length, and adds the tests that it makes. It returns null if the network
/// refuses that length, and may throw `Unsupported`.
using LowerAt = FunctionRef<std::unique_ptr<Pipeline>(Index length, SizeTests& tests)>;

/// Throws `Unsupported` unless the network computes its rows as `probe` does at every length up to
/// the one that it returns. `tests` are those that made `probe`, and
/// `reads_sizes` says whether the network has nodes that compute with sizes.
Index check_any_length(Engine& engine, const Pipeline& probe, const SizeTests& tests,
                       bool reads_sizes, LowerAt lower);

}  // namespace convkit::detail::graph
