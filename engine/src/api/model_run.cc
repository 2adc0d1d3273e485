// The public calls that run a model on whole inputs.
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

/// A run's operands by name.
struct Named {
  void check() const {
    network.check_input_names(inputs);
    for (const auto& [name, tensor] : out) {
      if (std::ranges::find(network.outputs, name, &TensorInfo::name) != network.outputs.end())
        continue;
      std::string names;
      for (const TensorInfo& info : network.outputs) {
        names += format("{}'{}'", {names.empty() ? "" : ", ", model::printable(info.name)});
      }
      fail("out names '{}', but the model's outputs are {}", {model::printable(name), names});
    }
  }

  Tensor operator()(std::size_t i) const {
    const std::size_t count = network.inputs.size();
    return i < count ? find_tensor(inputs, network.inputs[i].name)
                     : find_tensor(out, network.outputs[i - count].name);
  }

  const model::Network& network;
  const NamedTensors& inputs;
  const NamedTensors& out;
};

bool is_recorded(const ModelState& state, const NamedTensors& inputs) {
  const Recording* recording = active_recording();
  if (recording == nullptr) return false;
  if (!recording->differentiates()) return true;
  if (recording->tracks_any(state.file->checked_inputs(inputs))) {
    if (!state.trainable) refuse_while_recording("a model that is not trainable");
    return true;
  }
  const auto tracks = [&](const model::Weight* weight) {
    return recording->tracks(weight->tensor);
  };
  return state.trainable && std::ranges::any_of(state.trainable->weights().all, tracks);
}

void refresh(const ModelState& state, const Context& context) {
  if (state.trainable)
    entry("run", context, [&](Engine& engine) { state.trainable->refresh(engine); });
}

/// A run that is for training, or that a tape or a trace records. A trace must see each primitive,
/// and so must the gradient of a model that has no single plan.
NamedTensors run_recorded(Engine& engine, const ModelState& state, const Context& context,
                          const Named& named, const RunOptions& options) {
  const model::Network& network = named.network;
  Recording* recording = active_recording();
  const bool is_traced = recording != nullptr && !recording->differentiates();
  const std::vector<Tensor> inputs = network.checked_inputs(named.inputs);
  if (options.training) trainable_of(state).check_training();
  if (is_traced && options.training) refuse_while_recording("training: true");
  for (const model::Weight& weight : network.weights) {
    if (is_traced && weight.tensor && weight.name != model::kNone) {
      recording->note_name(weight.tensor, network.names[weight.name].text);
    }
  }

  const auto seed = static_cast<Index>(options.seed.value_or(
      options.training ? state.trainable->training_runs() : state.planner->next_seed()));
  std::vector<std::pair<Tensor, Value>> updates;
  NamedTensors outputs;
  if (is_traced || state.planner->program().steps.size() > 1) {
    model::Training training;
    outputs = model::Run(state.planner, context, named,
                         {.seed = seed,
                          .is_eager = true,
                          .recorder = recording,
                          .training = options.training ? &training : nullptr})
                  .finish(options);
    const model::Constants buffers(network);
    for (const auto& [name, value] : training.updates)
      updates.emplace_back(buffers.get(name), value);
  } else {
    Eager b(engine, recording);
    const Values results = run_planned(state.trainable, b, recording, inputs,
                                       b.integer_list({&seed, 1}, {}), options, updates);
    const std::size_t first = network.inputs.size();
    const auto out = [&](std::size_t i) { return named(first + i); };
    for (std::size_t i = 0; i < network.outputs.size(); ++i) {
      if (out(i)) model::claim_out(network, out, i, {results[i].dtype(), results[i].shape()});
      outputs[network.outputs[i].name] = out(i) ? out(i) : results[i];
    }
    for (std::size_t i = 0; i < network.outputs.size(); ++i) {
      if (out(i)) copy(engine, view_of(out(i)), view_of(results[i]));
    }
  }
  for (const auto& [buffer, value] : updates) {
    if (recording != nullptr) recording->record_side_effect(context, buffer);
  }
  // Nothing throws from here on, so a run that fails leaves the statistics as they were.
  for (const auto& [buffer, value] : updates) {
    copy_here(engine, writable_view(buffer, "a running statistic"), view_of(value));
  }
  if (options.training) state.trainable->count_training_run();
  return outputs;
}

NamedTensors run(const Model& model, const NamedTensors& inputs, const NamedTensors& out,
                 const RunOptions& options, const Context& context, bool is_into) {
  // A callback may drop the handle, so the run has its own.
  const ModelState state = state_of(model);
  const Named named = {*state.file, inputs, out};
  const bool keeps_memory = is_into || !out.empty();
  bool records = options.training;
  run_named("run", [&] {
    if (keeps_memory && active_recording() != nullptr) refuse_while_recording("out");
    named.check();
    records = is_recorded(state, inputs) || records;
  });
  refresh(state, context);
  if (records) {
    return entry("run", context, [&](Engine& engine) {
      return run_recorded(engine, state, context, named, options);
    });
  }
  return model::Run(state.planner, context, named,
                    {options.max_memory, keeps_memory ? state.memories.get() : nullptr, !is_into})
      .finish(options);
}

}  // namespace

bool run_into_operands(const ModelState& state, const Context& context, model::Operands operands) {
  if (active_recording() != nullptr) return false;
  refresh(state, context);
  model::Run(state.planner, context, operands,
             {.memories = state.memories.get(), .wants_results = false})
      .finish();
  return true;
}

std::unique_ptr<model::Run> start_run(const Model& model, const NamedTensors& inputs,
                                      const Context& context, std::optional<Index> max_memory) {
  return entry("run", context, [&](Engine&) {
    const ModelState& state = state_of(model);
    const NamedTensors none;
    const Named named = {*state.file, inputs, none};
    named.check();
    if (is_recorded(state, inputs)) refuse_while_recording("a run layer by layer");
    refresh(state, context);
    return std::make_unique<model::Run>(state.planner, context, named,
                                        model::Run::Options{max_memory});
  });
}

}  // namespace detail

NamedTensors Model::run(const NamedTensors& inputs, const RunOptions& options) const {
  return run(inputs, options, detail::state_of(*this).context);
}

NamedTensors Model::run(const NamedTensors& inputs, const RunOptions& options,
                        Context& context) const {
  return detail::run(*this, inputs, options.out, options, context, false);
}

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
  detail::run(*this, inputs, out, options, context, true);
}

Profile Model::profile(const NamedTensors& inputs) const {
  Profile result;
  detail::run_named("profile", [&] {
    result = detail::start_run(*this, inputs, detail::state_of(*this).context)->profile();
  });
  return result;
}

}  // namespace convkit
