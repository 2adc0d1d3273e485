// Binds convkit/model.h. JavaScript loads in steps, between which it fetches external data.
#include "convkit/model.h"

#include <emscripten/em_macros.h>

#include "api/stream_state.h"
#include "convkit/trace.h"
#include "core/engine.h"
#include "function.h"

namespace convkit::wasm {

using OnnxFile = std::shared_ptr<detail::onnx::File>;
using Run = std::shared_ptr<detail::onnx::Steps>;

CONVKIT_HANDLE(Run, "a run");
CONVKIT_HANDLE(OnnxFile, "a file");
CONVKIT_HANDLE(Model, "a Model");
CONVKIT_HANDLE(Stream, "a Stream");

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
    return new_object("done, total, layer, partial",
                      {to_js(progress.done), to_js(progress.total), new_text(progress.layer),
                       progress.partial > 0 ? to_js(progress.partial) : Value()});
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

Run start(const Model& model, const NamedTensors& inputs, const RunOptions& options) {
  return detail::start_run(model, inputs, default_context(), options.max_memory);
}

Run start_patches(const Model& model, const NamedTensors& inputs, const PatchOptions& options) {
  return detail::start_patches(model, inputs, options, default_context());
}

Value step(const Run& run, const RunOptions& options) {
  return run->finished() ? Value() : to_js(run->step(options));
}

NamedTensors finish(const Run& run, const RunOptions& options) { return run->finish(options); }

/// JavaScript has the tensors of `out` already, so they are left out.
NamedTensors run_whole(const Model& model, const NamedTensors& inputs, const RunOptions& options) {
  NamedTensors outputs = model.run(inputs, options);
  for (const auto& [name, tensor] : options.out) {
    if (tensor) outputs.erase(name);
  }
  return outputs;
}

NamedTensors push(const Stream& stream, const NamedTensors& inputs, const PushOptions& options) {
  NamedTensors outputs;
  detail::push_named(detail::state_of(stream), inputs, options.out, &outputs);
  return outputs;
}

/// js/src/runtime/steady.ts has the same number.
constexpr std::size_t kMostSteadyOperands = 256;
/// JavaScript writes the pointers of a model's inputs and then of its outputs here.
std::uint32_t operand_pointers[kMostSteadyOperands];

/// Runs a model, or pushes into a stream, on `operand_pointers`. It passes numbers alone and so
/// allocates nothing. It gives false where the general path must serve, and otherwise the outputs
/// that fill only a part of their `out`, if there are any.
Value run_steady(std::uint32_t model, std::uint32_t stream) {
  const auto operand = [](std::size_t i) { return tensor_from(operand_pointers[i]); };
  Value result;
  guard("run", [&] {
    if (stream != 0) {
      NamedTensors parts;
      detail::state_of(*pointer_from<const Stream>(stream)).push(operand, &parts);
      if (!parts.empty()) result = to_js(parts);
      return;
    }
    const detail::ModelState& state = detail::state_of(*pointer_from<const Model>(model));
    if (!detail::run_steady(state, state.context, operand, {}, nullptr)) result = to_js(false);
  });
  return result;
}

}  // namespace

extern "C" EMSCRIPTEN_KEEPALIVE void* steady_operands() { return operand_pointers; }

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
  define("Model.run", &run_whole, "the model, inputs, options");
  define("Run.run", &start, "the model, inputs, options");
  define("Run.runPatches", &start_patches, "the model, inputs, options");
  define("Run.step", &step, "the run, options");
  define("Run.outputs", &finish, "the run, options");
  define(
      "Model.memoryFor",
      [](const Model& model, const std::map<std::string, Shape>& shapes) {
        return model.memory_for(shapes);
      },
      "the model, shapes");
  define(
      "Model.stream",
      [](const Model& model, const StreamOptions& options) { return model.stream(options); },
      "the model, options");
  define("Stream.push", &push, "the stream, inputs, options");
  define("Stream.flush", [](Stream stream) { return stream.flush(); }, "the stream");
  define("Stream.reset", [](Stream stream) { stream.reset(); }, "the stream");
  define("Stream.delay", [](const Stream& stream) { return stream.delay(); }, "the stream");
  emscripten::function("runSteady", &run_steady);
  define(
      "Model.profile",
      [](const Model& model, const NamedTensors& inputs) { return model.profile(inputs); },
      "the model, inputs");
}

}  // namespace convkit::wasm
