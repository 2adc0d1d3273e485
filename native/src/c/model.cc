// Models and streams in the C API, which lists tensors by position where C++ names them.
#include "convkit/model.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "call.h"
#include "convkit/error.h"

using namespace convkit;
using namespace convkit::c;

namespace {

/// The maps of the last call. Their keys stay, so that the next call allocates nothing.
struct Maps {
  NamedTensors inputs;
  NamedTensors outputs;
  std::atomic<bool> is_taken = false;
};

/// The tensors of one call, by name. It uses the kept maps unless another call has them.
class Arguments {
 public:
  explicit Arguments(Maps& kept) : maps_(kept.is_taken.exchange(true) ? own_ : kept) {}
  Arguments(const Arguments&) = delete;
  Arguments& operator=(const Arguments&) = delete;
  ~Arguments() {
    for (auto& [name, tensor] : maps_.inputs) tensor = Tensor();
    for (auto& [name, tensor] : maps_.outputs) tensor = Tensor();
    maps_.is_taken = false;
  }

  const NamedTensors& inputs(const Model& model, convkit_tensor* const* tensors, size_t count) {
    return fill(maps_.inputs, model.inputs(), tensors, count, "inputs");
  }
  const NamedTensors& outputs(const Model& model, convkit_tensor* const* tensors, size_t count) {
    return fill(maps_.outputs, model.outputs(), tensors, count, "outputs");
  }

  static void check_count(const std::vector<TensorInfo>& infos, size_t count, const char* name) {
    if (count == infos.size()) return;
    misuse("the model has " + std::to_string(infos.size()) + " " + name + ", but the list has " +
           std::to_string(count));
  }

 private:
  static const NamedTensors& fill(NamedTensors& map, const std::vector<TensorInfo>& infos,
                                  convkit_tensor* const* first, size_t count, const char* name) {
    check_count(infos, count, name);
    const auto tensors = array_of(first, count, name);
    for (size_t i = 0; i < count; ++i) {
      if (tensors[i] != nullptr) {
        map[infos[i].name] = tensors[i]->tensor;
      } else {
        map.erase(infos[i].name);
      }
    }
    return map;
  }

  Maps own_;
  Maps& maps_;
};

}  // namespace

/// A run holds a copy of it, since its callback may destroy the handle.
struct convkit_model {
  convkit_context context;
  Model model;
  std::shared_ptr<Maps> maps = std::make_shared<Maps>();
};

struct convkit_profile {
  std::vector<LayerProfile> layers;
};

struct convkit_stream {
  convkit_context context;
  Model model;
  Stream stream;
  Maps maps = {};
};

namespace {

std::optional<int64_t> unless_zero(int64_t value) {
  return value != 0 ? std::optional(value) : std::nullopt;
}

LoadOptions load_options(const convkit_load_options& given) {
  LoadOptions options = {.algorithm = algorithm_of(given.algorithm)};
  for (const char* name : array_of(given.outputs, given.output_count, "outputs"))
    options.outputs.push_back(text_of(name, "an entry of outputs"));
  for (const convkit_input_shape& input :
       array_of(given.input_shapes, given.input_shape_count, "input_shapes")) {
    std::vector<AxisSize> axes;
    for (const int64_t size : dims_of(input.rank, input.shape, "shape"))
      axes.push_back(size == -1 ? AxisSize("?") : AxisSize(size));
    options.input_shapes[text_of(input.name, "a name in input_shapes")] = std::move(axes);
  }
  for (const convkit_file& file :
       array_of(given.external_data, given.external_data_count, "external_data")) {
    options.external_data[text_of(file.name, "a name in external_data")] =
        array_of(static_cast<const uint8_t*>(file.bytes), file.size, "bytes in external_data");
  }
  return options;
}

/// The result refers to `given`.
RunOptions run_options(const convkit_run_options& given) {
  RunOptions options = {.max_memory = unless_zero(given.max_memory)};
  if (given.on_progress == nullptr) return options;
  options.on_progress = [&given](const Progress& progress) {
    const double done = (static_cast<double>(progress.done) + progress.partial) /
                        static_cast<double>(std::max<size_t>(progress.total, 1));
    if (given.on_progress(given.user, done) != 0)
      throw Error(ErrorCode::aborted, "run: on_progress ended the run");
  };
  return options;
}

/// With the keys there from the start, a stream's first push allocates nothing.
NamedTensors keys_of(const std::vector<TensorInfo>& infos) {
  NamedTensors map;
  for (const TensorInfo& info : infos) map[info.name];
  return map;
}

convkit_context context_for(const convkit_model& model, const convkit_context* given) {
  return given != nullptr ? *given : model.context;
}

const auto& entry_of(const auto& list, size_t index) {
  if (index >= list.size()) {
    misuse("index must be below " + std::to_string(list.size()) + ", got " + std::to_string(index));
  }
  return *std::next(list.begin(), static_cast<std::ptrdiff_t>(index));
}

PatchOptions patch_options(const convkit_patch_options& given) {
  refuse_if(given.run.max_memory != 0, "max_memory");
  PatchOptions options = {
      .blend = given.constant_blend != 0 ? Blend::constant : Blend::gaussian,
      .argmax = given.argmax != 0,
      .layout = given.channels_last != 0 ? Layout::channels_last : Layout::channels_first,
      .on_progress = run_options(given.run).on_progress};
  size_t axes = std::size(given.size);
  while (axes > 0 && given.size[axes - 1] == 0) --axes;
  if (axes > 0) options.size = Dims(std::span(given.size, axes));
  if (given.overlap != 0) options.overlap = std::max(given.overlap, 0.0);
  return options;
}

void describe(const std::vector<TensorInfo>& infos, size_t index, convkit_value_info* info) {
  const TensorInfo& value = entry_of(infos, index);
  required(info, "info") = {
      .name = value.name.c_str(),
      .dtype = static_cast<convkit_dtype>(value.dtype),
      .rank = value.has_shape ? static_cast<int32_t>(value.shape.size()) : -1};
  for (size_t i = 0; i < value.shape.size(); ++i) {
    info->shape[i] = value.shape[i].size;
    info->axis_names[i] = value.shape[i].name.c_str();
  }
}

/// Stores a new handle for each result of `run`, or NULL in every entry if anything fails.
template <class Handle, class Run>
void give_outputs(Handle* handle, const char* name, convkit_tensor** first, size_t count,
                  const Run& run) {
  const auto outputs = array_of(first, count, "outputs");
  std::ranges::fill(outputs, nullptr);
  const Model model = required(handle, name).model;
  const std::vector<TensorInfo>& infos = model.outputs();
  Arguments::check_count(infos, count, "outputs");
  // The handles are made first, since a stream cannot take back a piece.
  std::vector<std::unique_ptr<convkit_tensor>> made(count);
  for (auto& tensor : made) tensor = std::make_unique<convkit_tensor>();
  const NamedTensors results = run();
  for (size_t i = 0; i < count; ++i) made[i]->tensor = results.at(infos[i].name);
  for (size_t i = 0; i < count; ++i) outputs[i] = made[i].release();
}

}  // namespace

convkit_status convkit_model_load_file(convkit_context* context, const char* path,
                                       const convkit_load_options* options, convkit_model** model) {
  return create(__func__, model, [&] {
    return convkit_model{
        copy_of(context),
        load_model(text_of(path, "path"), load_options(or_defaults(options)), context_of(context))};
  });
}

convkit_status convkit_model_load(convkit_context* context, const void* bytes, size_t size,
                                  const convkit_load_options* options, convkit_model** model) {
  return create(__func__, model, [&] {
    const auto file = array_of(static_cast<const uint8_t*>(bytes), size, "bytes");
    return convkit_model{copy_of(context),
                         load_model(file, load_options(or_defaults(options)), context_of(context))};
  });
}

size_t convkit_model_input_count(const convkit_model* model) {
  return model != nullptr ? model->model.inputs().size() : 0;
}

size_t convkit_model_output_count(const convkit_model* model) {
  return model != nullptr ? model->model.outputs().size() : 0;
}

convkit_status convkit_model_describe_input(const convkit_model* model, size_t index,
                                            convkit_value_info* info) {
  return guard(__func__, [&] { describe(required(model, "model").model.inputs(), index, info); });
}

convkit_status convkit_model_describe_output(const convkit_model* model, size_t index,
                                             convkit_value_info* info) {
  return guard(__func__, [&] { describe(required(model, "model").model.outputs(), index, info); });
}

convkit_status convkit_model_run(const convkit_model* model, convkit_tensor* const* inputs,
                                 size_t input_count, const convkit_run_options* options,
                                 convkit_tensor** outputs, size_t output_count) {
  return guard(__func__, [&] {
    give_outputs(model, "model", outputs, output_count, [&] {
      const convkit_run_options given = or_defaults(options);
      const convkit_model held = *model;
      convkit_context on = context_for(held, given.context);
      Arguments arguments(*held.maps);
      return held.model.run(arguments.inputs(held.model, inputs, input_count), run_options(given),
                            on.context);
    });
  });
}

convkit_status convkit_model_run_into(const convkit_model* model, convkit_tensor* const* inputs,
                                      size_t input_count, const convkit_run_options* options,
                                      convkit_tensor* const* outputs, size_t output_count) {
  return guard(__func__, [&] {
    const convkit_run_options given = or_defaults(options);
    const convkit_model held = required(model, "model");
    convkit_context on = context_for(held, given.context);
    Arguments arguments(*held.maps);
    held.model.run_into(arguments.inputs(held.model, inputs, input_count),
                        arguments.outputs(held.model, outputs, output_count), run_options(given),
                        on.context);
  });
}

size_t convkit_model_metadata_count(const convkit_model* model) {
  return model != nullptr ? model->model.metadata().size() : 0;
}

convkit_status convkit_model_metadata(const convkit_model* model, size_t index, const char** key,
                                      const char** value) {
  return guard(__func__, [&] {
    const auto& entry = entry_of(required(model, "model").model.metadata(), index);
    required(key, "key") = entry.first.c_str();
    required(value, "value") = entry.second.c_str();
  });
}

void convkit_model_destroy(convkit_model* model) { delete model; }

convkit_status convkit_model_run_patches(const convkit_model* model, convkit_tensor* const* inputs,
                                         size_t input_count, const convkit_patch_options* options,
                                         convkit_tensor** outputs, size_t output_count) {
  return guard(__func__, [&] {
    give_outputs(model, "model", outputs, output_count, [&] {
      const convkit_patch_options given = or_defaults(options);
      const convkit_model held = *model;
      convkit_context on = context_for(held, given.run.context);
      Arguments arguments(*held.maps);
      return held.model.run_patches(arguments.inputs(held.model, inputs, input_count),
                                    patch_options(given), on.context);
    });
  });
}

convkit_status convkit_model_profile(const convkit_model* model, convkit_tensor* const* inputs,
                                     size_t input_count, convkit_profile** profile) {
  return create(__func__, profile, [&] {
    Arguments arguments(*required(model, "model").maps);
    return convkit_profile{
        model->model.profile(arguments.inputs(model->model, inputs, input_count)).layers};
  });
}

size_t convkit_profile_layer_count(const convkit_profile* profile) {
  return profile != nullptr ? profile->layers.size() : 0;
}

convkit_status convkit_profile_describe_layer(const convkit_profile* profile, size_t index,
                                              convkit_layer_profile* layer) {
  return guard(__func__, [&] {
    const LayerProfile& own = entry_of(required(profile, "profile").layers, index);
    required(layer, "layer") = {.name = own.name.c_str(),
                                .op = own.op.c_str(),
                                .algorithm = static_cast<convkit_algorithm>(own.algorithm),
                                .dtype = static_cast<convkit_dtype>(own.dtype),
                                .rank = static_cast<int32_t>(own.shape.size()),
                                .ms = own.ms,
                                .flops = own.flops};
    std::ranges::copy(own.shape, layer->shape);
  });
}

void convkit_profile_destroy(convkit_profile* profile) { delete profile; }

convkit_status convkit_stream_create(const convkit_model* model, int64_t axis,
                                     const convkit_stream_options* options,
                                     convkit_stream** stream) {
  return create(__func__, stream, [&] {
    const convkit_stream_options given = or_defaults(options);
    convkit_context on = context_for(required(model, "model"), given.context);
    const StreamOptions chosen = {.axis = axis,
                                  .length = unless_zero(given.length),
                                  .max_memory = unless_zero(given.max_memory),
                                  .max_block = unless_zero(given.max_block)};
    return convkit_stream{on,
                          model->model,
                          model->model.stream(chosen, on.context),
                          {keys_of(model->model.inputs()), keys_of(model->model.outputs())}};
  });
}

convkit_status convkit_stream_push(convkit_stream* stream, convkit_tensor* const* inputs,
                                   size_t input_count, convkit_tensor** outputs,
                                   size_t output_count) {
  return guard(__func__, [&] {
    give_outputs(stream, "stream", outputs, output_count, [&] {
      Arguments arguments(stream->maps);
      return stream->stream.push(arguments.inputs(stream->model, inputs, input_count));
    });
  });
}

convkit_status convkit_stream_push_into(convkit_stream* stream, convkit_tensor* const* inputs,
                                        size_t input_count, convkit_tensor* const* outputs,
                                        size_t output_count, int64_t* length) {
  return guard(__func__, [&] {
    required(length, "length") = 0;
    Arguments arguments(required(stream, "stream").maps);
    *length = stream->stream.push_into(arguments.inputs(stream->model, inputs, input_count),
                                       arguments.outputs(stream->model, outputs, output_count));
  });
}

convkit_status convkit_stream_push_arrays(convkit_stream* stream, const void* const* inputs,
                                          size_t input_count, int64_t length, void* const* outputs,
                                          size_t output_count, int64_t capacity, int64_t* filled) {
  return guard(__func__, [&] {
    required(filled, "filled") = 0;
    *filled = required(stream, "stream")
                  .stream.push_into(array_of(inputs, input_count, "inputs"), length,
                                    array_of(outputs, output_count, "outputs"), capacity);
  });
}

convkit_status convkit_stream_flush(convkit_stream* stream, convkit_tensor** outputs,
                                    size_t output_count) {
  return guard(__func__, [&] {
    give_outputs(stream, "stream", outputs, output_count, [&] { return stream->stream.flush(); });
  });
}

convkit_status convkit_stream_reset(convkit_stream* stream) {
  return guard(__func__, [&] { required(stream, "stream").stream.reset(); });
}

convkit_status convkit_stream_delay(const convkit_stream* stream, int64_t* delay) {
  return guard(__func__,
               [&] { required(delay, "delay") = required(stream, "stream").stream.delay(); });
}

void convkit_stream_destroy(convkit_stream* stream) { delete stream; }
