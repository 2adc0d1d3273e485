// Binds convkit/model.h. JavaScript loads in steps, between which it fetches external data.
#include "convkit/model.h"

#include "api/model_state.h"
#include "convkit/trace.h"
#include "core/engine.h"
#include "function.h"

namespace convkit::wasm {

using OnnxFile = std::shared_ptr<detail::onnx::File>;
using Run = std::shared_ptr<detail::onnx::Run>;

CONVKIT_HANDLE(Run, "a run");
CONVKIT_HANDLE(OnnxFile, "a file");
CONVKIT_HANDLE(Model, "a Model");

template <>
struct Convert<TensorInfo> {
  static Value write(const TensorInfo& info) {
    const Value shape = info.has_shape ? Value::array() : Value::null();
    for (const TensorInfo::Axis& axis : info.shape) {
      append(shape, axis.size < 0 ? to_js(axis.name) : to_js(axis.size));
    }
    return new_object("name, dtype, shape", {to_js(info.name), to_js(info.dtype), shape});
  }
};

template <>
struct Convert<Progress> {
  static Value write(const Progress& progress) {
    return new_object("done, total, layer",
                      {to_js(progress.done), to_js(progress.total), new_text(progress.layer)});
  }
};

/// JavaScript may have to fetch this option's files, so it hands them over in a later step.
template <>
struct Convert<decltype(LoadOptions::external_data)> {
  static void read(const Value& /*value*/, Name /*name*/, auto& /*into*/) {}
};

namespace {

OnnxFile read_onnx(const std::vector<std::uint8_t>& bytes, const LoadOptions& options,
                   Context& context) {
  return std::make_shared<detail::onnx::File>(detail::begin_loading(bytes, options, context));
}

Value missing_data(const OnnxFile& file) {
  const std::string* name = file->missing_data();
  return name != nullptr ? to_js(*name) : Value();
}

void attach_data(const OnnxFile& file, const std::vector<std::uint8_t>& bytes, Context& context) {
  detail::entry("loadModel", context, [&](detail::Engine& engine) {
    file->attach_data(engine, *file->missing_data(),
                      {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  });
}

Model load(const OnnxFile& file, Context& context) {
  return detail::finish_loading(std::move(*file), context);
}

Run start(const Model& model, const NamedTensors& inputs, Context& context) {
  return detail::start_run(model, inputs, context);
}

Value step(const Run& run) { return run->finished() ? Value() : to_js(run->advance()); }

NamedTensors run_whole(const Model& model, const NamedTensors& inputs, const Value& on_progress,
                       std::optional<bool> training, std::optional<std::uint64_t> seed) {
  RunOptions options = {.training = training.value_or(false), .seed = seed};
  if (kind_of(on_progress) != Kind::absent) {
    options.on_progress = [&](const Progress& done) { call_back(on_progress, {to_js(done)}); };
  }
  return model.run(inputs, options);
}

}  // namespace

EMSCRIPTEN_BINDINGS(model) {
  // The part after the dot starts the messages.
  define("OnnxFile.loadModel", &read_onnx, "source, options");
  define("OnnxFile.missingData", &missing_data, "the file");
  define("OnnxData.loadModel", &attach_data, "the file, external_data");
  define("loadModel", &load, "the file");
  define("trace", &trace, "fn, exampleInputs, options");
  define("Model.inputs", [](const Model& model) { return model.inputs(); }, "the model");
  define("Model.outputs", [](const Model& model) { return model.outputs(); }, "the model");
  define("Model.values", [](const Model& model) { return model.values(); }, "the model");
  define("Model.parameters", [](const Model& model) { return model.parameters(); }, "the model");
  define("Model.buffers", [](const Model& model) { return model.buffers(); }, "the model");
  define("Model.save", [](const Model& model) { return model.save(); }, "the model");
  define("Model.run", &run_whole, "the model, inputs, on_progress, training, seed");
  define("Run.run", &start, "the model, inputs");
  define("Run.step", &step, "the run");
  define("Run.outputs", [](const Run& run) { return run->finish(); }, "the run");
  define(
      "Model.profile",
      [](const Model& model, const NamedTensors& inputs) { return model.profile(inputs); },
      "the model, inputs");
}

}  // namespace convkit::wasm
