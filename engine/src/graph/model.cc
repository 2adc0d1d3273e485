// The public face of a network.
#include "convkit/model.h"

#include "core/engine.h"
#include "graph/run.h"
#include "train/trainable.h"

namespace convkit {
namespace detail::graph {
namespace {

std::string_view as_text(std::span<const std::uint8_t> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

Trainable& trainable_of(const Network& network) {
  if (network.trainable() == nullptr) fail("the model must be loaded with trainable: true");
  return *network.trainable();
}

const ModelWeights& weights_of(const Network& network) {
  static const ModelWeights kNoWeights;
  return network.trainable() != nullptr ? network.trainable()->weights() : kNoWeights;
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
    if (options.trainable) file.source = as_text(bytes);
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
    if (!file.source.empty()) separate_copies(engine, file);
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
  if (network_of(*this).trainable() == nullptr && !options.training) {
    return detail::graph::Run(*this, inputs, context).finish(options);
  }
  return detail::entry("run", context, [&, network = state_](detail::Engine& engine) {
    return detail::graph::trainable_of(*network).run({context, engine}, inputs, options);
  });
}

const NamedTensors& Model::parameters() const {
  return detail::graph::weights_of(network_of(*this)).parameters;
}

const NamedTensors& Model::buffers() const {
  return detail::graph::weights_of(network_of(*this)).buffers;
}

std::vector<std::uint8_t> Model::save() const {
  detail::graph::Network& network = network_of(*this);
  return detail::entry("save", network.context(), [&](detail::Engine& engine) {
    return write_file(engine, network.file(), detail::graph::trainable_of(network).weights().all);
  });
}

Model load_model(std::span<const std::uint8_t> bytes, const LoadOptions& options,
                 Context& context) {
  return detail::graph::finish_loading(detail::graph::begin_loading(bytes, options, context),
                                       context);
}

}  // namespace convkit
