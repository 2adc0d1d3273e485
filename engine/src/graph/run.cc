#include "graph/run.h"

#include "autodiff/tape.h"
#include "core/engine.h"
#include "graph/operators/definition.h"

namespace convkit::detail::graph {

Run::Run(const Model& model, const NamedTensors& inputs, const Context& context)
    : network_(Access::state(model)), context_(context) {
  entry("run", context_, [&](Engine& engine) {
    workspace_.inputs = network_of(model).checked_inputs(inputs);
    if (tracked(workspace_.inputs)) refuse_while_recording("a model that is not trainable");
    plan_ = network_->plan_for({context_, engine}, workspace_.inputs);
    for (Tensor& input : workspace_.inputs) input = input.contiguous(context_);
    workspace_.arena = network_->take_arena();
    plan_->prepare(workspace_);
  });
}

Run::~Run() { network_->keep_arena(std::move(workspace_.arena)); }

Progress Run::advance(bool to_end) {
  entry("run", context_, [&](Engine& engine) {
    do {
      plan_->run_layer({context_, engine}, workspace_, done_);
      ++done_;
    } while (to_end && !finished());
  });
  return {done_, plan_->layers().size(), network_->name_of(last_layer())};
}

void check_cancel(const RunOptions& options, std::size_t done, std::size_t total) {
  if (options.cancel == nullptr || !options.cancel->load()) return;
  const CallName name("run");
  fail(ErrorCode::aborted, "cancelled after {} of {} layers", {done, total});
}

NamedTensors Run::finish(const RunOptions& options) {
  while (!finished()) {
    check_cancel(options, done_, plan_->layers().size());
    const Progress progress = advance(options.cancel == nullptr && !options.on_progress);
    if (options.on_progress) options.on_progress(progress);
  }
  NamedTensors outputs;
  run_named("run", [&] {
    for (std::size_t i = 0; i < workspace_.outputs.size(); ++i) {
      outputs[network_->file().outputs[i].name] = workspace_.outputs[i];
    }
  });
  return outputs;
}

const Value& Run::last_layer() const { return plan_->program()[plan_->layers()[done_ - 1]]; }

std::string Run::last_operators() const {
  const Value& layer = last_layer();
  if (layer.node == kNone) return "Copy";
  const std::vector<Node>& nodes = network_->file().nodes;
  std::string text = nodes[layer.node].definition->name;
  for (const Id node : layer.fused) text += format("+{}", {nodes[node].definition->name});
  return text;
}

}  // namespace convkit::detail::graph
