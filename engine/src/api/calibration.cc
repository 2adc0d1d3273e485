#include "api/calibration.h"

#include "autodiff/recording.h"
#include "core/engine.h"
#include "onnx/save.h"

namespace convkit {
namespace detail {
namespace {

constexpr const char* kQuantize = "quantize";

}  // namespace

Calibration::Calibration(const Model& model, const QuantizeOptions& options)
    : model_(model), context_(state_of(model).context) {
  entry(kQuantize, context_, [&](Engine& engine) {
    refuse_while_recording(kQuantize);
    const onnx::File& file = *state_of(model).file;
    std::vector<const model::Weight*> weights = find_weights(file).all;
    std::erase_if(weights,
                  [](const auto* weight) { return weight->tensor.dtype() != DType::float32; });
    quantizer_ = std::make_unique<onnx::Quantizer>(
        engine, onnx::save_file(engine, file, weights, DType::float32), options);
  });
}

Model Calibration::load(const std::string& bytes) {
  const std::span data(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  return load_model(data, {.algorithm = state_of(model_).file->algorithm}, context_);
}

void Calibration::observe(const NamedTensors& sample) {
  entry(kQuantize, context_, [&](Engine&) {
    const onnx::File& file = *state_of(model_).file;
    const std::vector<Tensor> checked = file.checked_inputs(sample);
    NamedTensors inputs;
    for (std::size_t i = 0; i < checked.size(); ++i) inputs[file.inputs[i].name] = checked[i];
    if (!ranges_) ranges_ = load(quantizer_->calibration_model());
    quantizer_->observe(ranges_->run(inputs));
  });
}

Model Calibration::finish() {
  ranges_.reset();
  return load(entry(kQuantize, context_, [&](Engine&) { return quantizer_->quantized_model(); }));
}

}  // namespace detail

Model Model::quantize(std::span<const NamedTensors> samples, const QuantizeOptions& options) const {
  detail::Calibration calibration(*this, options);
  for (const NamedTensors& sample : samples) calibration.observe(sample);
  return calibration.finish();
}

}  // namespace convkit
