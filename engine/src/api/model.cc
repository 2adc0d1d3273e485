#include "convkit/model.h"

#include <algorithm>

#include "api/model_state.h"
#include "autodiff/recording.h"
#include "core/copy.h"
#include "core/tensor_state.h"
#include "onnx/rewrite_file.h"
#include "primitives/copy.h"

namespace convkit {
namespace detail {
namespace {

using Updates = std::vector<std::pair<Tensor, Value>>;

std::string_view as_text(std::span<const std::uint8_t> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

Trainable& trainable_of(const ModelState& state) {
  if (!state.trainable) fail("the model must be loaded with trainable: true");
  return *state.trainable;
}

const ModelWeights& weights_of(const Model& model) {
  static const ModelWeights kNoWeights;
  const ModelState& state = state_of(model);
  return state.trainable ? state.trainable->weights() : kNoWeights;
}

/// Lowers the file straight onto `b`, so that a recording sees each primitive. A trace needs that,
/// and so does the gradient of a model that has no single plan.
Values run_unplanned(const onnx::File& file, Eager& b, const std::vector<Tensor>& inputs,
                     const Tensor& seed, const RunOptions& options, Updates& updates) {
  b.knows_constants = true;
  onnx::Constants constants(file);
  onnx::Lowering lowering(b, file, constants, ErrorCode::invalid_argument);
  onnx::Training training;
  if (options.training) lowering.training = &training;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    lowering.set(file.graph.inputs[i], b.cast(inputs[i], onnx::held_type(inputs[i].dtype())));
  }
  lowering.set(file.seed, seed);
  Progress progress = {.total = file.graph.nodes.size()};
  for (const onnx::Node& node : file.graph.nodes) {
    onnx::check_cancel(options, progress.done, progress.total);
    lowering.lower(node);
    progress = {progress.done + 1, progress.total, node.origin.name};
    const CallName suspended(nullptr);
    if (options.on_progress) options.on_progress(progress);
  }
  Values outputs;
  for (std::size_t i = 0; i < file.outputs.size(); ++i) {
    const Value output = lowering.get(file.graph.outputs[i]).tensor;
    outputs.push_back(b.apply(Cast(onnx::output_type(file, i, output.dtype())), {output}));
  }
  for (const auto& [name, value] : training.updates)
    updates.emplace_back(constants.get(name), value);
  return outputs;
}

/// A run that is for training, or that a tape or a trace records.
NamedTensors run_recorded(const ModelState& state, const Context& context,
                          const std::vector<Tensor>& inputs, const RunOptions& options) {
  Engine& engine = *Access::engine(context);
  const onnx::File& file = state.network->file();
  Recording* recording = active_recording();
  const bool is_traced = recording != nullptr && !recording->differentiates();
  if (options.training) trainable_of(state).check_training();
  if (is_traced && options.training) refuse_while_recording("training: true");
  for (const onnx::Weight& weight : file.weights) {
    if (is_traced && weight.tensor && weight.name != onnx::kNone) {
      recording->note_name(weight.tensor, file.names[weight.name].text);
    }
  }

  Eager b(engine, recording);
  const auto number = static_cast<Index>(options.seed.value_or(
      options.training ? state.trainable->training_runs() : state.network->next_seed()));
  const Tensor seed = b.integer_list({&number, 1}, {});
  Updates updates;
  const Values results =
      is_traced || state.network->program().steps.size() > 1
          ? run_unplanned(file, b, inputs, seed, options, updates)
          : run_planned(state.trainable, b, recording, inputs, seed, options, updates);
  NamedTensors outputs;
  for (std::size_t i = 0; i < file.outputs.size(); ++i) outputs[file.outputs[i].name] = results[i];
  for (const auto& [buffer, value] : updates) {
    if (recording != nullptr) recording->record_side_effect(context, buffer);
  }
  // Nothing throws from here on, so a run that fails leaves the statistics as they were.
  for (const auto& [buffer, value] : updates) {
    copy_here(engine, writable_view(buffer, "a running statistic"), view_of(value));
  }
  if (options.training) state.trainable->count_training_run();
  return outputs;
}

bool is_recorded(const ModelState& state, const std::vector<Tensor>& inputs) {
  const Recording* recording = active_recording();
  if (recording == nullptr) return false;
  if (!recording->differentiates()) return true;
  if (recording->tracks_any(inputs)) {
    if (!state.trainable) refuse_while_recording("a model that is not trainable");
    return true;
  }
  const auto tracks = [&](const onnx::Weight* weight) { return recording->tracks(weight->tensor); };
  return state.trainable && std::ranges::any_of(state.trainable->weights().all, tracks);
}

std::vector<Tensor> prepare_run(Engine& engine, const ModelState& state,
                                const NamedTensors& named) {
  std::vector<Tensor> inputs = state.network->checked_inputs(named);
  if (state.trainable) state.trainable->refresh(engine);
  return inputs;
}

}  // namespace

ModelState& state_of(const Model& model) {
  if (!Access::state(model)) fail("the model is empty: make one with load_model");
  return *Access::state(model);
}

onnx::File begin_loading(std::span<const std::uint8_t> bytes, const LoadOptions& options,
                         Context& context) {
  return entry("loadModel", context, [&](Engine& engine) {
    onnx::File file = onnx::read_file(engine, as_text(bytes), options);
    for (const auto& [name, contents] : options.external_data) {
      file.attach_data(engine, name, as_text(contents));
    }
    return file;
  });
}

Model finish_loading(onnx::File file, Context& context) {
  return entry("loadModel", context, [&](Engine& engine) {
    if (const std::string* missing = file.missing_data()) {
      fail(ErrorCode::load_failed,
           "the model keeps weights in the file '{}': pass its bytes in externalData, or load the "
           "model from a path or URL beside that file",
           {onnx::printable(*missing)});
    }
    const bool is_trainable = !file.source.empty();
    if (is_trainable) {
      separate_copies(engine, file);
      skip_widening_casts(file);
    }
    auto network = std::make_shared<onnx::Network>(engine, std::move(file));
    auto trainable = is_trainable ? std::make_shared<Trainable>(network) : nullptr;
    Model model;
    Access::state(model) = std::make_shared<ModelState>(ModelState{context, network, trainable});
    return model;
  });
}

std::unique_ptr<onnx::Run> start_run(const Model& model, const NamedTensors& inputs,
                                     const Context& context, std::optional<Index> max_memory) {
  return entry("run", context, [&](Engine& engine) {
    const ModelState& state = state_of(model);
    const std::vector<Tensor> checked = prepare_run(engine, state, inputs);
    if (is_recorded(state, checked)) refuse_while_recording("a run layer by layer");
    return std::make_unique<onnx::Run>(state.network, checked, context, max_memory);
  });
}

}  // namespace detail

using detail::state_of;

const std::vector<TensorInfo>& Model::inputs() const {
  return state_of(*this).network->file().inputs;
}

const std::vector<TensorInfo>& Model::outputs() const {
  return state_of(*this).network->file().outputs;
}

const std::vector<std::string>& Model::values() const {
  return state_of(*this).network->file().values;
}

NamedTensors Model::run(const NamedTensors& inputs, const RunOptions& options) const {
  return run(inputs, options, state_of(*this).context);
}

NamedTensors Model::run(const NamedTensors& inputs, const RunOptions& options,
                        Context& context) const {
  if (!options.out.empty()) {
    NamedTensors results;
    detail::run_with_out(*this, inputs, options.out, options, context, &results);
    return results;
  }
  // A callback may drop the handle, so the run has its own.
  const detail::ModelState state = state_of(*this);
  std::optional<detail::onnx::Run> run;
  NamedTensors outputs = detail::entry("run", context, [&](detail::Engine& engine) {
    const std::vector<Tensor> checked = detail::prepare_run(engine, state, inputs);
    if (options.training || detail::is_recorded(state, checked)) {
      return detail::run_recorded(state, context, checked, options);
    }
    run.emplace(state.network, checked, context, options.max_memory);
    return NamedTensors();
  });
  if (run) outputs = run->finish(options);
  return outputs;
}

Profile Model::profile(const NamedTensors& inputs) const {
  Profile result;
  detail::run_named("profile", [&] {
    result = detail::start_run(*this, inputs, state_of(*this).context)->profile();
  });
  return result;
}

const NamedTensors& Model::parameters() const { return detail::weights_of(*this).parameters; }

const NamedTensors& Model::buffers() const { return detail::weights_of(*this).buffers; }

std::vector<std::uint8_t> Model::save(const SaveOptions& options) const {
  const detail::ModelState& state = state_of(*this);
  return detail::entry("save", state.context, [&](detail::Engine& engine) {
    const std::optional<DType> type = options.weights;
    if (type && type != DType::float32 && type != DType::float16) {
      detail::fail("weights must be 'float32' or 'float16', got '{}'", {*type});
    }
    return rewrite_file(engine, state.network->file(), detail::trainable_of(state).weights().all,
                        type);
  });
}

Model load_model(std::span<const std::uint8_t> bytes, const LoadOptions& options,
                 Context& context) {
  return detail::finish_loading(detail::begin_loading(bytes, options, context), context);
}

}  // namespace convkit
