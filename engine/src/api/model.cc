#include "convkit/model.h"

#include "api/model_state.h"
#include "core/engine.h"
#include "onnx/save.h"

namespace convkit {
namespace detail {
namespace {

const ModelWeights& weights_of(const Model& model) {
  static const ModelWeights kNoWeights;
  const ModelState& state = state_of(model);
  return state.trainable ? state.trainable->weights() : kNoWeights;
}

}  // namespace

onnx::Source source_of(std::span<const std::uint8_t> bytes) {
  return {{reinterpret_cast<const char*>(bytes.data()), bytes.size()}};
}

ModelState& state_of(const Model& model) {
  if (!Access::state(model)) fail("the model is empty: make one with load_model");
  return *Access::state(model);
}

Trainable& trainable_of(const ModelState& state) {
  if (!state.trainable) fail("the model must be loaded with trainable: true");
  return *state.trainable;
}

onnx::File begin_loading(const onnx::Source& source, const LoadOptions& options, Context& context) {
  return entry("loadModel", context, [&](Engine& engine) {
    onnx::File file = onnx::read_file(engine, source, options);
    for (const auto& [name, contents] : options.external_data) {
      file.attach_data(engine, name, source_of(contents));
    }
    return file;
  });
}

Model finish_loading(onnx::File file, Context& context) {
  return entry("loadModel", context, [&](Engine& engine) {
    onnx::cut_large_matrices(engine, file);
    file.finish(engine);
    const auto held = std::make_shared<onnx::File>(std::move(file));
    const auto planner = std::make_shared<model::Planner>(engine, held);
    auto trainable = held->is_trainable ? std::make_shared<Trainable>(planner) : nullptr;
    Model model;
    Access::state(model) =
        std::make_shared<ModelState>(ModelState{context, held, planner, trainable});
    return model;
  });
}

}  // namespace detail

using detail::state_of;

const std::vector<TensorInfo>& Model::inputs() const {
  return state_of(*this).planner->network().inputs;
}

const std::vector<TensorInfo>& Model::outputs() const {
  return state_of(*this).planner->network().outputs;
}

const std::vector<std::string>& Model::values() const {
  return state_of(*this).planner->network().values;
}

const std::map<std::string, std::string>& Model::metadata() const {
  return state_of(*this).file->metadata;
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
    const std::string bytes =
        detail::onnx::save_file(engine, *state.file, detail::find_weights(*state.file).all, type);
    return std::vector<std::uint8_t>(bytes.begin(), bytes.end());
  });
}

Model load_model(std::span<const std::uint8_t> bytes, const LoadOptions& options,
                 Context& context) {
  return detail::finish_loading(detail::begin_loading(detail::source_of(bytes), options, context),
                                context);
}

}  // namespace convkit
