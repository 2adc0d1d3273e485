// Binds convkit/model.h. JavaScript loads in steps, between which it fetches external data.
#include "convkit/model.h"

#include "api/stream_state.h"
#include "convkit/trace.h"
#include "core/engine.h"
#include "function.h"

namespace convkit::bindings {

using OnnxFile = std::shared_ptr<detail::onnx::File>;
/// The steps are gone while one of them runs, after one has thrown, and at the end.
using Run = std::shared_ptr<std::unique_ptr<detail::onnx::Steps>>;

CONVKIT_HANDLE(Run, "a run");
CONVKIT_HANDLE(OnnxFile, "a file");
CONVKIT_HANDLE(Model, "a Model");
CONVKIT_HANDLE(Stream, "a Stream");

template <>
struct Convert<TensorInfo> {
  static Value write(const TensorInfo& info) {
    const Value shape = info.has_shape ? new_array({}) : new_null();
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
  static void read(Value /*value*/, Name /*name*/, auto& /*into*/) {}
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
  return std::make_shared<Run::element_type>(
      detail::start_run(model, inputs, context(), options.max_memory));
}

Run start_patches(const Model& model, const NamedTensors& inputs, const PatchOptions& options) {
  return std::make_shared<Run::element_type>(
      detail::start_patches(model, inputs, options, context()));
}

Run::element_type take_steps(const Run& run) {
  if (!*run) detail::fail("run: it has ended, or is in the middle of a layer");
  return std::move(*run);
}

Value step(const Run& run, const RunOptions& options) {
  auto steps = take_steps(run);
  const Value progress = steps->finished() ? Value() : to_js(steps->step(options));
  *run = std::move(steps);
  return progress;
}

NamedTensors finish(const Run& run, const RunOptions& options) {
  return take_steps(run)->finish(options);
}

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

}  // namespace

Value run_steady(Address model, Address stream, const Address* operands) {
  const auto operand = [&](std::size_t i) {
    return tensor_at(i < kMostSteadyOperands ? operands[i] : 0);
  };
  Value result = {};
  guard("run", [&] {
    if (stream != 0) {
      NamedTensors parts;
      detail::state_of(object_at<Stream>(stream)).push(operand, &parts);
      if (!parts.empty()) result = to_js(parts);
      return;
    }
    const detail::ModelState& state = detail::state_of(object_at<Model>(model));
    if (!detail::run_steady(state, state.context, operand, {}, nullptr)) result = to_js(false);
  });
  return result;
}

CONVKIT_BINDINGS(model) {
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
  define(
      "Model.save",
      [](const Model& model, const SaveOptions& options) { return model.save(options); },
      "the model, options");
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
  define(
      "Model.profile",
      [](const Model& model, const NamedTensors& inputs) { return model.profile(inputs); },
      "the model, inputs");
}

}  // namespace convkit::bindings
