// The public face of a network.
#include "convkit/model.h"

#include "autodiff/tape.h"
#include "core/engine.h"
#include "graph/network.h"

namespace convkit {
namespace detail::graph {
namespace {

std::string_view as_text(std::span<const std::uint8_t> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

Network& network_of(const Model& model) {
  if (!Access::state(model)) fail("the model is empty: make one with load_model");
  return *Access::state(model);
}

}  // namespace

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

NamedTensors run_model(const Model& model, const NamedTensors& inputs, Context& context,
                       Watch watch) {
  return entry("run", context, [&](Engine& engine) {
    const Model kept = model;  // A callback may drop the caller's handle.
    for (const auto& [name, input] : inputs) {
      if (tracked({input})) refuse_while_recording("a model that is not trainable");
    }
    return network_of(kept).run({context, engine}, inputs, watch);
  });
}

}  // namespace detail::graph

using detail::graph::network_of;

const std::vector<TensorInfo>& Model::inputs() const { return network_of(*this).file().inputs; }

const std::vector<TensorInfo>& Model::outputs() const { return network_of(*this).file().outputs; }

NamedTensors Model::run(const NamedTensors& inputs, const RunOptions& options) const {
  Context context = network_of(*this).context();
  return run(inputs, options, context);
}

NamedTensors Model::run(const NamedTensors& inputs, const RunOptions& options,
                        Context& context) const {
  const detail::graph::Network& network = network_of(*this);
  const auto watch = [&](const detail::graph::Plan& plan, std::size_t done) {
    const std::size_t total = plan.layers().size();
    if (done > 0 && options.on_progress) {
      const detail::CallName suspended(nullptr);
      options.on_progress({done, total, network.name_of(plan.program()[plan.layers()[done - 1]])});
    }
    if (done < total && options.cancel != nullptr && options.cancel->load()) {
      detail::fail(ErrorCode::aborted, "cancelled after {} of {} layers", {done, total});
    }
  };
  return detail::graph::run_model(*this, inputs, context, watch);
}

Model load_model(std::span<const std::uint8_t> bytes, const LoadOptions& options,
                 Context& context) {
  return detail::graph::finish_loading(detail::graph::begin_loading(bytes, options, context),
                                       context);
}

}  // namespace convkit
