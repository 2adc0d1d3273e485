// Chooses the sizes at which a traced function is called, to learn how it follows its dynamic axes.
#pragma once

#include "core/function_ref.h"
#include "onnx/export/drafts.h"

namespace convkit::detail::onnx {

/// Drafts a function at these sizes of its dynamic axes. It throws if the function refuses them.
using DraftAt = FunctionRef<ExportGraph(const Probe&)>;
/// Runs its argument as a call of the engine. The traced function itself runs outside of one.
using InEngine = FunctionRef<void(FunctionRef<void(Engine&)>)>;

struct FittedDrafts {
  Drafts drafts;
  Drafts::Formulas formulas = {};
};

/// Probes at a few hundred sizes: every small one, every one just above the example's, and then
/// ever larger ones up to 2^30. Fails with `unsupported` unless one model serves all that the
/// function takes. `first` is the draft at `example`.
FittedDrafts probe_sizes(const ExportGraph& first, const Probe& example, DraftAt draft_at,
                         InEngine in_engine);

}  // namespace convkit::detail::onnx
