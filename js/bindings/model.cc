// Binds convkit/model.h. JavaScript loads in steps, between which it fetches external data.
#include "convkit/model.h"

#include "api/calibration.h"
#include "api/stream_state.h"
#include "convkit/trace.h"
#include "core/engine.h"
#include "function.h"

namespace convkit::bindings {

struct OnnxFile {
  std::shared_ptr<detail::onnx::File> file;
};
struct BoundRun {
  /// The steps are gone while one of them runs, after one has thrown, and at the end.
  std::shared_ptr<std::unique_ptr<detail::model::Steps>> steps;
};
struct BoundCalibration {
  std::shared_ptr<detail::Calibration> steps;
};

CONVKIT_HANDLE(BoundCalibration, "a calibration");
CONVKIT_HANDLE(BoundRun, "a run");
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

using OwnedSteps = std::unique_ptr<detail::model::Steps>;

using detail::onnx::Source;

/// Calls `use` with bytes, or in the addon with the file at a path, which it need not hold whole.
void with_source(Value given, Name name, detail::FunctionRef<void(const Source&)> use) {
#if !defined(__wasm__)
  if (kind_of(given) == Kind::string)
    return detail::with_file(from_js<std::string>(given, name), use);
#endif
  use(detail::source_of(from_js<std::vector<std::uint8_t>>(given, name)));
}

OnnxFile read_onnx(Value source, const LoadOptions& options, Context& context) {
  OnnxFile read = {std::make_shared<detail::onnx::File>()};
  with_source(source, {"source"}, [&](const Source& bytes) {
    *read.file = detail::begin_loading(bytes, options, context);
  });
  return read;
}

Value missing_data(const OnnxFile& read) {
  const std::string* name = read.file->missing_data();
  return name != nullptr ? to_js(*name) : Value();
}

void attach_data(const OnnxFile& read, Value data, Context& context) {
  detail::entry("loadModel", context, [&](detail::Engine& engine) {
    with_source(data, {"externalData"}, [&](const Source& bytes) {
      read.file->attach_data(engine, *read.file->missing_data(), bytes);
    });
  });
}

Model load(const OnnxFile& read, Context& context) {
  return detail::finish_loading(std::move(*read.file), context);
}

BoundRun start(const Model& model, const NamedTensors& inputs, const RunOptions& options) {
  return {std::make_shared<OwnedSteps>(
      detail::start_run(model, inputs, context(), options.max_memory))};
}

BoundRun start_patches(const Model& model, const NamedTensors& inputs,
                       const PatchOptions& options) {
  return {std::make_shared<OwnedSteps>(detail::start_patches(model, inputs, options, context()))};
}

BoundCalibration start_calibration(const Model& model, const QuantizeOptions& options) {
  return {std::make_shared<detail::Calibration>(model, options)};
}

OwnedSteps take_steps(const BoundRun& run) {
  if (!*run.steps) detail::fail("run: it has ended, or is in the middle of a layer");
  return std::move(*run.steps);
}

Value step(const BoundRun& run, const RunOptions& options) {
  auto steps = take_steps(run);
  const Value progress = steps->finished() ? Value() : to_js(steps->step(options));
  *run.steps = std::move(steps);
  return progress;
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

Value run_into(Address model, Address stream, const Address* operands) {
  const auto operand = [&](std::size_t i) {
    return tensor_at(i < kMostRunOperands ? operands[i] : 0);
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
    if (!detail::run_into_operands(state, state.context, operand)) result = to_js(false);
  });
  return result;
}

CONVKIT_BINDINGS(model) {
  define<&read_onnx>("read.loadModel", "source, options");
  define<&attach_data>("attach.loadModel", "the file, external_data");
  define<&load>("loadModel", "the file");
  define<&trace>("trace", "fn, exampleInputs, options");
  define<&start>("start.run", "the model, inputs, options");
  define<&start_patches>("start.runPatches", "the model, inputs, options");
  define<&start_calibration>("start.quantize", "the model, options");
  define_class<BoundCalibration>("Calibration", "the calibration")
      .method(
          "observe",
          [](const BoundCalibration& self, const NamedTensors& sample) {
            self.steps->observe(sample);
          },
          "sample")
      .method("finish", [](const BoundCalibration& self) { return self.steps->finish(); });
  define_class<OnnxFile>("OnnxFile", "the file").method("missingData", [](const OnnxFile& file) {
    return missing_data(file);
  });
  define_class<BoundRun>("Run", "the run")
      .method(
          "step", [](const BoundRun& run, const RunOptions& options) { return step(run, options); },
          "options")
      .method(
          "outputs",
          [](const BoundRun& run, const RunOptions& options) {
            return take_steps(run)->finish(options);
          },
          "options");

  using This = const Model&;
  define_class<Model>("Model", "the model")
      .method("inputs", [](This self) { return self.inputs(); })
      .method("outputs", [](This self) { return self.outputs(); })
      .method("values", [](This self) { return self.values(); })
      .method("metadata", [](This self) { return self.metadata(); })
      .method("parameters", [](This self) { return self.parameters(); })
      .method("buffers", [](This self) { return self.buffers(); })
      .method(
          "save", [](This self, const SaveOptions& options) { return self.save(options); },
          "options")
      .method(
          "run",
          [](This self, const NamedTensors& inputs, const RunOptions& options) {
            return run_whole(self, inputs, options);
          },
          "inputs, options")
      .method(
          "memoryFor",
          [](This self, const std::map<std::string, Shape>& shapes) {
            return self.memory_for(shapes);
          },
          "shapes")
      .method(
          "stream", [](This self, const StreamOptions& options) { return self.stream(options); },
          "options")
      .method(
          "profile", [](This self, const NamedTensors& inputs) { return self.profile(inputs); },
          "inputs");
  define_class<Stream>("Stream", "the stream")
      .method(
          "push",
          [](const Stream& self, const NamedTensors& inputs, const PushOptions& options) {
            return push(self, inputs, options);
          },
          "inputs, options")
      .method("flush", [](const Stream& self) { return Stream(self).flush(); })
      .method("reset", [](const Stream& self) { Stream(self).reset(); })
      .method("delay", [](const Stream& self) { return self.delay(); });
}

}  // namespace convkit::bindings
