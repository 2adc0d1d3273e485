// Lowers a segment to a pipeline, and decides when a run needs one to fit its memory.
#pragma once

#include "graph/pipeline.h"
#include "model/planner.h"

namespace convkit::detail::model {

/// Without `maxMemory`, a run that needs more than this goes band by band if it can.
inline constexpr Index kLargestWholeRun = Index{512} << 20;

/// The inputs without `elements` arrive along `axis`. Every length gives the same stages, since
/// crops and pads stay even where they do nothing. Throws `Unsupported`.
std::unique_ptr<graph::Pipeline> lower_pipeline(Engine& engine, const Planner& planner,
                                                Planner::State& state, const Program::Step& segment,
                                                std::span<const InputSpec> inputs, std::size_t axis,
                                                graph::SizeTests* tests = nullptr);

/// Such as "node 'pool' (GlobalAveragePool) needs the whole of its input along that axis".
std::string describe(const graph::Unsupported& refusal);

/// Fails unless the option is absent, or 0 or more.
void check_max_memory(std::optional<Index> max_memory);

/// An output of `plan`. If there is no room for it, the error says what to call instead.
Tensor allocate_output(Planner& planner, const graph::Plan& plan, std::size_t index);

/// Makes `arena` large enough for `plan` and returns null. If that takes too much memory, it
/// returns a pipeline that has been started on `inputs` and `outputs` instead.
std::unique_ptr<graph::Pipeline> reserve_or_cut(Engine& engine, Planner& planner,
                                                Planner::State& state, const Program::Step& segment,
                                                const graph::Plan& plan, Inputs inputs,
                                                Inputs outputs, Buffer& arena,
                                                std::optional<Index> max_memory);

/// The working memory of a whole run on inputs of these shapes.
Index memory_for(Engine& engine, Planner& planner, const std::map<std::string, Shape>& shapes);

}  // namespace convkit::detail::model
