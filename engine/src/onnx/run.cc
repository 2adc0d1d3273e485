#include "onnx/run.h"

#include <chrono>

#include "core/copy.h"
#include "core/engine.h"
#include "core/tensor_state.h"

namespace convkit::detail::onnx {

Run::Run(std::shared_ptr<Network> network, const std::vector<Tensor>& inputs,
         const Context& context)
    : network_(std::move(network)),
      state_(network_->state()),
      context_(context),
      builder_(*Access::engine(context)),
      values_(builder_, network_->file(), state_->constants, network_->misfit()) {
  entry("run", context_, [&](Engine& engine) {
    const File& file = network_->file();
    builder_.knows_constants = true;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      values_.set(file.graph.inputs[i], builder_.cast(inputs[i], held_type(inputs[i].dtype())));
    }
    if (network_->reads_seed()) {
      const Index seed = network_->next_seed();
      values_.set(file.seed, builder_.integer_list({&seed, 1}, {}));
    }
    workspace_.arena = network_->take_arena();
    frames_.push_back({&network_->program()});
    settle(engine);
  });
}

Run::~Run() { network_->keep_arena(std::move(workspace_.arena)); }

void Run::begin_segment(Engine& engine, const Program::Step& segment) {
  for (const Program::Input& input : segment.inputs) {
    const Tensor& tensor = values_.get(input.name).tensor;
    const View& view = view_of(tensor);
    inputs_.push_back(view.is_dense() ? tensor : copy_of(engine, view, view.dtype));
  }
  plan_ = network_->plan_for(engine, *state_, segment, inputs_);
  outputs_ = plan_->allocate_outputs();
  workspace_.bind(inputs_, outputs_);
  workspace_.arena.reserve(plan_->arena_bytes());
  layer_ = 0;
}

void Run::end_step() {
  Frame& frame = frames_.back();
  const Program::Step& step = frame.program->steps[frame.step++];
  for (std::size_t i = 0; i < outputs_.size(); ++i) values_.set(step.outputs[i], outputs_[i]);
  for (const Id name : step.last_uses) values_.erase(name);
  frame.call.reset();
  plan_.reset();
  inputs_.clear();
  outputs_.clear();
}

void Run::settle(Engine& engine) {
  while (!frames_.empty()) {
    const Frame& frame = frames_.back();
    if (frame.step == frame.program->steps.size()) {
      frames_.pop_back();
      continue;
    }
    const Program::Step& step = frame.program->steps[frame.step];
    if (step.segment == kNone) return;
    if (!plan_) begin_segment(engine, step);
    if (layer_ < plan_->layers().size()) return;
    end_step();
  }
}

void Run::run_layer(Engine& engine) {
  if (plan_) {
    last_name_ = name_of(plan_->layers()[layer_]);
    plan_->run_layer(engine, workspace_, layer_++);
    return;
  }
  Frame& frame = frames_.back();
  const Program::Step& step = frame.program->steps[frame.step];
  const Node& node = *step.nodes[0];
  last_name_ = node.origin.name;
  if (!frame.call) frame.call = values_.start(node);
  const Body* body = frame.call ? values_.next(*frame.call) : nullptr;
  if (body == nullptr) return end_step();
  frames_.push_back({&step.bodies[static_cast<std::size_t>(body - node.bodies.data())]});
}

std::size_t Run::total() const {
  std::size_t count = done_ + (plan_ ? plan_->layers().size() - layer_ - 1 : 0);
  for (const Frame& frame : frames_) count += frame.program->steps.size() - frame.step;
  return count;
}

Progress Run::advance(bool to_end) {
  entry("run", context_, [&](Engine& engine) {
    do {
      run_layer(engine);
      ++done_;
      settle(engine);
    } while (to_end && !finished());
  });
  return {done_, total(), last_name_};
}

NamedTensors Run::finish(const RunOptions& options) {
  while (!finished()) {
    check_cancel(options, done_, total());
    const Progress progress = advance(options.cancel == nullptr && !options.on_progress);
    if (options.on_progress) options.on_progress(progress);
  }
  return entry("run", context_, [&](Engine& engine) {
    const File& file = network_->file();
    NamedTensors outputs;
    for (std::size_t i = 0; i < file.outputs.size(); ++i) {
      outputs[file.outputs[i].name] = values_.get(file.graph.outputs[i]).tensor;
    }
    values_.clear();
    for (std::size_t i = 0; i < file.outputs.size(); ++i) {
      Tensor& output = outputs[file.outputs[i].name];
      if (!output)
        fail(ErrorCode::unsupported, "output '{}' is a sequence", {file.outputs[i].name});
      const DType dtype = output_type(file, i, output.dtype());
      if (dtype != output.dtype() || !is_private(output)) {
        output = copy_of(engine, view_of(output), dtype);
      }
    }
    return outputs;
  });
}

Profile Run::profile() {
  Profile result;
  run_named("profile", [&] {
    while (!finished()) {
      LayerProfile& layer = result.layers.emplace_back();
      const Node* node = nullptr;
      if (plan_) {
        const graph::Plan::Layer& next = plan_->layers()[layer_];
        for (const Origin* origin : next.origins) {
          layer.op += format("{}{}", {layer.op.empty() ? "" : "+", origin->op});
        }
        if (layer.op.empty()) layer.op = "Copy";
        layer.shape = plan_->shape_of(next);
        result.arena_bytes = std::max(result.arena_bytes, plan_->arena_bytes());
      } else {
        node = frames_.back().program->steps[frames_.back().step].nodes[0];
        layer.op = node->origin.op;
      }
      const auto start = std::chrono::steady_clock::now();
      layer.name = advance().layer;
      layer.ms = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
                     .count();
      if (node != nullptr && values_.get(node->outputs[0]).tensor) {
        layer.shape = values_.get(node->outputs[0]).tensor.shape();
      }
    }
    result.outputs = finish();
  });
  return result;
}

std::string_view name_of(const graph::Plan::Layer& layer) {
  return layer.origins.empty() ? std::string_view("output") : layer.origins[0]->name;
}

void check_cancel(const RunOptions& options, std::size_t done, std::size_t total) {
  if (options.cancel == nullptr || !options.cancel->load()) return;
  const CallName name("run");
  fail(ErrorCode::aborted, "cancelled after {} of {} layers", {done, total});
}

DType output_type(const File& file, std::size_t index, DType computed) {
  const DType declared = file.outputs[index].dtype;
  return held_type(declared) == computed ? declared : computed;
}

}  // namespace convkit::detail::onnx
