// Holds a traced model against the function that it was traced from.
#pragma once

#include "convkit/trace.h"
#include "support/tensors.h"

namespace convkit::test {

using TracedFunction = std::function<NamedTensors(const NamedTensors&)>;

/// Whether `model`, and the file that it saves, give what `function` gives on `inputs`. Where the
/// variable CONVKIT_TRACES names a folder, the file, inputs and outputs are also saved there, for
/// other runtimes to try.
testing::AssertionResult follows(const Model& model, const TracedFunction& function,
                                 const NamedTensors& inputs);

}  // namespace convkit::test
