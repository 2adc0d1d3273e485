// What a `Model` handle points to, and the steps of loading and running that the bindings take one
// by one.
#pragma once

#include "convkit/model.h"
#include "onnx/run.h"
#include "onnx/steady_run.h"
#include "train/trainable.h"

namespace convkit::detail {

struct ModelState {
  Context context;
  std::shared_ptr<onnx::Network> network;
  /// Null unless the model is trainable.
  std::shared_ptr<Trainable> trainable;
  std::shared_ptr<onnx::SteadyRuns> steady = std::make_shared<onnx::SteadyRuns>();
};

/// Fails for an empty handle.
ModelState& state_of(const Model& model);

/// The two halves of `load_model`, between which the caller attaches the external data that it can
/// find. The first attaches what `options` holds, and the second fails if any is still missing.
onnx::File begin_loading(std::span<const std::uint8_t> bytes, const LoadOptions& options,
                         Context& context);
Model finish_loading(onnx::File file, Context& context);

/// Starts a run that is neither for training nor recorded.
std::unique_ptr<onnx::Run> start_run(const Model& model, const NamedTensors& inputs,
                                     const Context& context, std::optional<Index> max_memory = {});

/// Starts `Model::run_patches`.
std::unique_ptr<onnx::Steps> start_patches(const Model& model, const NamedTensors& inputs,
                                           const PatchOptions& options, const Context& context);

/// Runs into `out`, and adds all the outputs to `results` unless that is null.
void run_with_out(const Model& model, const NamedTensors& inputs, const NamedTensors& out,
                  const RunOptions& options, Context& context, NamedTensors* results);
/// Its fast path, for a caller that has resolved the names. Returns false where that cannot serve.
bool run_steady(const ModelState& state, const Context& context, onnx::Operands operands,
                const RunOptions& options, NamedTensors* results);

}  // namespace convkit::detail
