// The public face of a network.
#include "convkit/model.h"

#include "core/engine.h"
#include "graph/run.h"

namespace convkit {
namespace detail::graph {
namespace {

std::string_view as_text(std::span<const std::uint8_t> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace

Network& network_of(const Model& model) {
  if (!Access::state(model)) fail("the model is empty: make one with load_model");
  return *Access::state(model);
}

File begin_loading(std::span<const std::uint8_t> bytes, const LoadOptions& options,
                   Context& context) {
  return entry("loadModel", context, [&](Engine& engine) {
    File file = read_file(engine, as_text(bytes));
    for (const auto& [name, contents] : options.external_data) {
      file.attach_data(engine, name, as_text(contents));
    }
    return file;
  });
}

Model finish_loading(File file, Context& context) {
  return entry("loadModel", context, [&](Engine& engine) {
    if (const std::string* missing = file.missing_data()) {
      fail(ErrorCode::load_failed,
           "the model keeps weights in the file '{}': pass its bytes in externalData, or load the "
           "model from a path or URL beside that file",
           {printable(*missing)});
    }
    Model model;
    Access::state(model) = std::make_shared<Network>(Machine{context, engine}, std::move(file));
    return model;
  });
}

}  // namespace detail::graph

using detail::graph::network_of;

const std::vector<TensorInfo>& Model::inputs() const { return network_of(*this).file().inputs; }

const std::vector<TensorInfo>& Model::outputs() const { return network_of(*this).file().outputs; }

NamedTensors Model::run(const NamedTensors& inputs, const RunOptions& options) const {
  return run(inputs, options, network_of(*this).context());
}

NamedTensors Model::run(const NamedTensors& inputs, const RunOptions& options,
                        Context& context) const {
  return detail::graph::Run(*this, inputs, context).finish(options);
}

Model load_model(std::span<const std::uint8_t> bytes, const LoadOptions& options,
                 Context& context) {
  return detail::graph::finish_loading(detail::graph::begin_loading(bytes, options, context),
                                       context);
}

}  // namespace convkit
