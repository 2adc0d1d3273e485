// Runs of a model that write into the caller's tensors.
#include <algorithm>

#include "api/model_state.h"
#include "autodiff/recording.h"
#include "core/copy.h"
#include "core/tensor_state.h"

namespace convkit {
namespace detail {
namespace {

Tensor find_tensor(const NamedTensors& named, const std::string& name) {
  const auto found = named.find(name);
  return found != named.end() ? found->second : Tensor();
}

bool has_name(const std::vector<TensorInfo>& infos, const std::string& name) {
  return std::ranges::find(infos, name, &TensorInfo::name) != infos.end();
}

void check_names(const onnx::Network& network, const NamedTensors& inputs,
                 const NamedTensors& out) {
  const onnx::File& file = network.file();
  if (active_recording() != nullptr) refuse_while_recording("out");
  for (const auto& [name, tensor] : inputs) {
    if (has_name(file.inputs, name) || std::ranges::count(file.unused_inputs, name) > 0) continue;
    static_cast<void>(network.checked_inputs(inputs));  // It words the error.
  }
  for (const auto& [name, tensor] : out) {
    if (has_name(file.outputs, name)) continue;
    std::string names;
    for (const TensorInfo& info : file.outputs) {
      names += format("{}'{}'", {names.empty() ? "" : ", ", onnx::printable(info.name)});
    }
    fail("out names '{}', but the model's outputs are {}", {onnx::printable(name), names});
  }
}

/// Copies `results` into the tensors of `out`, which take their place.
void deliver(Engine& engine, const onnx::File& file, NamedTensors& results,
             const NamedTensors& out) {
  std::vector<Tensor> outs;
  for (const TensorInfo& info : file.outputs) {
    if (!outs.emplace_back(find_tensor(out, info.name))) continue;
    const Tensor& result = results[info.name];
    onnx::claim_output(file, outs, outs.size() - 1, {result.dtype(), result.shape()});
  }
  for (const auto& [name, tensor] : out) {
    if (tensor) copy(engine, view_of(tensor), view_of(std::exchange(results[name], tensor)));
  }
}

}  // namespace

bool run_steady(const ModelState& state, const Context& context, onnx::Operands operands,
                const RunOptions& options, NamedTensors* results) {
  if (options.training || active_recording() != nullptr) return false;
  if (state.trainable) {
    entry("run", context, [&](Engine& engine) { state.trainable->refresh(engine); });
  }
  return state.steady->run(*state.network, context, operands, options, results);
}

void run_with_out(const Model& model, const NamedTensors& inputs, const NamedTensors& out,
                  const RunOptions& options, Context& context, NamedTensors* results) {
  // A callback may drop the handle, so the run has its own.
  const ModelState state = state_of(model);
  const onnx::File& file = state.network->file();
  run_named("run", [&] { check_names(*state.network, inputs, out); });
  const auto operand = [&](std::size_t i) {
    const std::size_t count = file.inputs.size();
    return i < count ? find_tensor(inputs, file.inputs[i].name)
                     : find_tensor(out, file.outputs[i - count].name);
  };
  if (run_steady(state, context, operand, options, results)) return;

  RunOptions without_out;
  run_named("run", [&] { without_out = options; });
  without_out.out.clear();
  NamedTensors outputs = model.run(inputs, without_out, context);
  entry("run", context, [&](Engine& engine) { deliver(engine, file, outputs, out); });
  if (results != nullptr) *results = std::move(outputs);
}

}  // namespace detail

void Model::run_into(const NamedTensors& inputs, const NamedTensors& out,
                     const RunOptions& options) const {
  run_into(inputs, out, options, detail::state_of(*this).context);
}

void Model::run_into(const NamedTensors& inputs, const NamedTensors& out, const RunOptions& options,
                     Context& context) const {
  if (!options.out.empty()) {
    const detail::CallName name("run");
    detail::fail("run_into takes out as its second argument, and not among the options");
  }
  detail::run_with_out(*this, inputs, out, options, context, nullptr);
}

}  // namespace convkit
