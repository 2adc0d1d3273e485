#include "onnx/run.h"

#include <chrono>

#include "core/copy.h"
#include "core/engine.h"
#include "core/tensor_state.h"
#include "onnx/bands.h"

namespace convkit::detail::onnx {
namespace {

std::string_view name_of(const Origin* origin) {
  return origin == nullptr ? std::string_view("output") : origin->name;
}

}  // namespace

Run::Run(std::shared_ptr<Network> network, const std::vector<Tensor>& inputs,
         const Context& context, std::optional<Index> max_memory)
    : network_(std::move(network)),
      state_(network_->state()),
      context_(context),
      max_memory_(max_memory),
      builder_(*Access::engine(context)),
      values_(builder_, network_->file(), state_->constants, network_->misfit()) {
  entry("run", context_, [&](Engine& engine) {
    const File& file = network_->file();
    check_max_memory(max_memory_);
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
  plan_ = network_->plan_for(engine, *state_, segment, inputs_, &forwarded_);
  outputs_ = allocate_outputs(*network_, *plan_);
  pipeline_ = reserve_or_cut(engine, *network_, *state_, segment, *plan_, inputs_, outputs_,
                             workspace_.arena, max_memory_);
  workspace_.bind(inputs_, outputs_);
  layer_ = 0;
}

void Run::end_step() {
  Frame& frame = frames_.back();
  const Program::Step& step = frame.program->steps[frame.step++];
  auto computed = outputs_.begin();
  for (std::size_t i = 0; i < step.outputs.size(); ++i) {
    values_.set(step.outputs[i], forwarded_[i] == kNone ? *computed++ : inputs_[forwarded_[i]]);
  }
  for (const Id name : step.last_uses) values_.erase(name);
  frame.call.reset();
  plan_.reset();
  pipeline_.reset();
  inputs_.clear();
  outputs_.clear();
}

std::size_t Run::segment_layers() const {
  return pipeline_ ? pipeline_->steps : plan_->layers().size();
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
    if (layer_ < segment_layers()) return;
    end_step();
  }
}

void Run::run_layer(Engine& engine) {
  if (pipeline_) {
    last_name_ = name_of(pipeline_->upcoming().origin);
    pipeline_->step(&engine);
    ++layer_;
    return;
  }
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
  std::size_t count = done_ + (plan_ ? segment_layers() - layer_ - 1 : 0);
  for (const Frame& frame : frames_) count += frame.program->steps.size() - frame.step;
  return count;
}

Progress Run::upcoming() const {
  if (pipeline_) return {done_, total(), name_of(pipeline_->upcoming().origin)};
  if (plan_) return {done_, total(), name_of(plan_->layers()[layer_])};
  const Frame& frame = frames_.back();
  return {done_, total(), frame.program->steps[frame.step].nodes[0]->origin.name};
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

NamedTensors Run::take_outputs() {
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
      if (pipeline_) {
        const graph::Pipeline::Stage& stage = pipeline_->upcoming();
        layer.op = stage.origin != nullptr ? stage.origin->op : "Copy";
        layer.shape = stage.rows.shape;
        layer.shape[stage.axis()] = stage.length;
      } else if (plan_) {
        const graph::Plan::Layer& next = plan_->layers()[layer_];
        for (const Origin* origin : next.origins) {
          layer.op += format("{}{}", {layer.op.empty() ? "" : "+", origin->op});
        }
        if (layer.op.empty()) layer.op = "Copy";
        layer.shape = plan_->shape_of(next);
        layer.flops = next.flops;
        result.arena_bytes = std::max(result.arena_bytes, plan_->arena_bytes());
      } else {
        node = frames_.back().program->steps[frames_.back().step].nodes[0];
        layer.op = node->origin.op;
      }
      const auto start = std::chrono::steady_clock::now();
      layer.name = advance(false).layer;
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
  return name_of(layer.origins.empty() ? nullptr : layer.origins[0]);
}

DType output_type(const File& file, std::size_t index, DType computed) {
  const DType declared = file.outputs[index].dtype;
  return held_type(declared) == computed ? declared : computed;
}

}  // namespace convkit::detail::onnx
