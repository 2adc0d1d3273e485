// What a `Model` handle points to, and the steps of loading and running that the bindings take one
// by one.
#pragma once

#include "convkit/model.h"
#include "model/run.h"
#include "onnx/file.h"
#include "train/trainable.h"

namespace convkit::detail {

struct ModelState {
  Context context;
  std::shared_ptr<const onnx::File> file;
  std::shared_ptr<model::Planner> planner;
  /// Null unless the model is trainable.
  std::shared_ptr<Trainable> trainable;
  std::shared_ptr<model::RunMemories> memories = std::make_shared<model::RunMemories>();
};

/// Fails for an empty handle.
ModelState& state_of(const Model& model);
/// Fails unless the model is trainable.
Trainable& trainable_of(const ModelState& state);

/// The two halves of `load_model`, between which the caller attaches the external data that it can
/// find. The first attaches what `options` holds, and the second fails if any is still missing.
onnx::File begin_loading(const onnx::Source& source, const LoadOptions& options, Context& context);
Model finish_loading(onnx::File file, Context& context);

/// Starts a run that is neither for training nor recorded.
std::unique_ptr<model::Run> start_run(const Model& model, const NamedTensors& inputs,
                                      const Context& context, std::optional<Index> max_memory = {});

/// Starts `Model::run_patches`.
std::unique_ptr<model::Steps> start_patches(const Model& model, const NamedTensors& inputs,
                                            const PatchOptions& options, const Context& context);

/// `run_into`, for a caller that has resolved the names. While a recording runs, it does nothing
/// and returns false.
bool run_into_operands(const ModelState& state, const Context& context, model::Operands operands);

onnx::Source source_of(std::span<const std::uint8_t> bytes);
/// Calls `use` with the file at `path`, which is UTF-8. Only native builds define it.
void with_file(const std::string& path, FunctionRef<void(const onnx::Source&)> use);

}  // namespace convkit::detail
