#include "model/run.h"

#include <algorithm>
#include <chrono>

#include "core/copy.h"
#include "core/engine.h"
#include "core/tensor_state.h"
#include "model/bands.h"
#include "primitives/copy.h"

namespace convkit::detail::model {
namespace {

std::string_view name_of(const Origin* origin) {
  return origin == nullptr ? std::string_view("output") : origin->name;
}

}  // namespace

Run::Run(std::shared_ptr<Planner> planner, const Context& context, Operands operands,
         const Options& options)
    : planner_(std::move(planner)),
      network_(planner_->network()),
      context_(context),
      options_(options),
      memory_(options.memories, context),
      is_direct_(!options.is_eager && planner_->program().is_one_plan()),
      builder_(*Access::engine(context), options.recorder) {
  entry("run", context_, [&](Engine& engine) {
    check_max_memory(options_.max_memory);
    const std::size_t count = network_.inputs.size() + network_.outputs.size();
    memory_->operands.reserve(count);
    for (std::size_t i = 0; i < count; ++i) memory_->operands.push_back(operands(i));
    network_.check_inputs(inputs());
    if (!memory_->state || network_.is_trainable) {
      const std::shared_ptr<Planner::State> state = planner_->state();
      if (std::exchange(memory_->state, state) != state) memory_->sizes.clear();
    }
    if (!is_direct_) {
      builder_.knows_constants = true;
      Constants& constants =
          options_.is_eager ? own_constants_.emplace(network_) : memory_->state->constants;
      values_.emplace(builder_, network_, constants,
                      options_.is_eager ? ErrorCode::invalid_argument : planner_->mismatch());
      values_->training = options_.training;
      values_->bind(inputs(), seed());
    }
    Buffer& arena = memory_->workspace.arena;
    if (arena.data() == nullptr && !options_.is_eager) arena = planner_->take_arena();
    memory_->frames.push_back({&planner_->program()});
    settle(engine);
  });
}

Run::~Run() {
  Buffer& arena = memory_->workspace.arena;
  if (options_.memories == nullptr || arena.size() > kLargestWholeRun) {
    planner_->keep_arena(std::move(arena));
  }
}

Inputs Run::inputs() const { return Inputs(memory_->operands).first(network_.inputs.size()); }

std::span<Tensor> Run::outs() const {
  return std::span(memory_->operands).subspan(network_.inputs.size());
}

Tensor Run::seed() {
  if (!memory_->seed) memory_->seed = allocate_working({}, DType::int64);
  *reinterpret_cast<Index*>(view_of(memory_->seed).data) =
      options_.seed ? *options_.seed : planner_->next_seed();
  return memory_->seed;
}

void Run::claim_out(std::size_t index, const Type& type) const {
  model::claim_out(network_, [&](std::size_t i) { return outs()[i]; }, index, type);
}

void Run::begin_segment(Engine& engine, const Program::Step& segment) {
  std::vector<Tensor>& given = memory_->inputs;
  for (const Program::Input& input : segment.inputs) {
    given.push_back(!is_direct_            ? values_->get(input.name).tensor
                    : input.place != kNone ? inputs()[input.place]
                                           : seed());
  }
  std::vector<RunMemory::Size>& sizes = memory_->sizes;
  const auto fits = [&](const RunMemory::Size& size) { return size.plan->fits(engine, given); };
  const bool keeps = is_direct_ && options_.memories != nullptr;
  if (keeps && use_newest(sizes, fits)) {
    segment_ = sizes.back().plan;
  } else {
    segment_ = planner_->plan_for(engine, *memory_->state, segment, given);
    if (keeps)
      sizes.push_back({segment_, std::vector<Tensor>(given.size() + segment.outputs.size())});
    memory_->drop_old_sizes();
  }

  for (std::size_t i = 0; i < given.size(); ++i) {
    const View& view = view_of(given[i]);
    if (view.is_dense() && view.dtype == held_type(view.dtype)) continue;
    Tensor dense = keeps ? sizes.back().staged[i] : Tensor();
    if (!dense) dense = allocate_working(view.shape, held_type(view.dtype));
    if (keeps) sizes.back().staged[i] = dense;
    copy(engine, view_of(dense), view);
    given[i] = dense;
  }
  const graph::Plan& plan = segment_->plan;
  for (std::size_t i = 0; i < plan.output_types().size(); ++i)
    memory_->outputs.push_back(output_for(segment, i));
  pipeline_ = reserve_or_cut(engine, *planner_, *memory_->state, segment, plan, given,
                             memory_->outputs, memory_->workspace.arena, options_.max_memory);
  memory_->workspace.bind(given, memory_->outputs);
  layer_ = 0;
}

Tensor Run::output_for(const Program::Step& segment, std::size_t index) {
  const graph::Plan& plan = segment_->plan;
  if (!is_direct_) return allocate_output(*planner_, plan, index);
  const Type& type = plan.output_types()[index];
  const Tensor& out = outs()[segment.places[index]];
  if (out) {
    claim_out(segment.places[index], type);
    const auto is_apart = [&](const Tensor& input) {
      return !overlaps(view_of(out), view_of(input));
    };
    if (out.dtype() == type.dtype && view_of(out).is_dense() &&
        std::ranges::all_of(inputs(), is_apart))
      return out;
  }
  if (options_.memories == nullptr || (!out && options_.wants_results))
    return allocate_output(*planner_, plan, index);
  Tensor& staged = memory_->sizes.back().staged[segment.inputs.size() + index];
  if (!staged) staged = allocate_working(type.shape, type.dtype);
  return staged;
}

void Run::end_step() {
  Frame& frame = memory_->frames.back();
  const Program::Step& step = frame.program->steps[frame.step++];
  // A direct run has ended, and `take_outputs` finds its outputs where they are.
  if (!is_direct_) {
    auto computed = memory_->outputs.begin();
    for (std::size_t i = 0; i < step.outputs.size(); ++i) {
      const Id input = segment_->forwarded[i];
      values_->set(step.outputs[i], input == kNone ? *computed++ : memory_->inputs[input]);
    }
    for (const Id name : step.last_uses) values_->erase(name);
    memory_->outputs.clear();
  }
  frame.call.reset();
  segment_.reset();
  pipeline_.reset();
  memory_->inputs.clear();
}

std::size_t Run::segment_layers() const {
  return pipeline_ ? pipeline_->steps : segment_->plan.layers().size();
}

void Run::settle(Engine& engine) {
  std::vector<Frame>& frames = memory_->frames;
  if (options_.is_eager) {
    if (done_ == network_.graph.nodes.size()) frames.clear();
    return;
  }
  while (!frames.empty()) {
    const Frame& frame = frames.back();
    if (frame.step == frame.program->steps.size()) {
      frames.pop_back();
      continue;
    }
    const Program::Step& step = frame.program->steps[frame.step];
    if (step.segment == kNone) return;
    if (!segment_) begin_segment(engine, step);
    if (layer_ < segment_layers()) return;
    end_step();
  }
}

void Run::run_layer(Engine& engine) {
  if (options_.is_eager) return values_->lower(network_.graph.nodes[done_]);
  if (pipeline_) {
    ++layer_;
    pipeline_->step(&engine);
    return;
  }
  if (segment_) return segment_->plan.run_layer(engine, memory_->workspace, layer_++);
  Frame& frame = memory_->frames.back();
  const Program::Step& step = frame.program->steps[frame.step];
  const Node& node = *step.nodes[0];
  if (!frame.call) frame.call = values_->start(node);
  const Body* body = frame.call ? values_->next(*frame.call) : nullptr;
  if (body == nullptr) return end_step();
  memory_->frames.push_back({&step.bodies[static_cast<std::size_t>(body - node.bodies.data())]});
}

std::size_t Run::total() const {
  if (options_.is_eager) return network_.graph.nodes.size();
  std::size_t count = done_ + (segment_ ? segment_layers() - layer_ - 1 : 0);
  for (const Frame& frame : memory_->frames) count += frame.program->steps.size() - frame.step;
  return count;
}

Progress Run::upcoming() const {
  if (options_.is_eager) return {done_, total(), network_.graph.nodes[done_].origin.name};
  if (pipeline_) return {done_, total(), name_of(pipeline_->upcoming().origin)};
  if (segment_) return {done_, total(), name_of(segment_->plan.layers()[layer_])};
  const Frame& frame = memory_->frames.back();
  return {done_, total(), frame.program->steps[frame.step].nodes[0]->origin.name};
}

Progress Run::advance(bool to_end) {
  const std::string_view name = upcoming().layer;
  entry("run", context_, [&](Engine& engine) {
    do {
      engine.last_algorithm = Algorithm::direct;
      engine.last_was_integer = false;
      run_layer(engine);
      last_algorithm_ = engine.last_algorithm;
      last_was_integer_ = engine.last_was_integer;
      ++done_;
      settle(engine);
    } while (to_end && !finished());
  });
  return {done_, total(), name};
}

NamedTensors Run::take_outputs() {
  return entry("run", context_, [&](Engine& engine) {
    std::vector<Tensor>& results = memory_->outputs;
    for (std::size_t i = 0; i < network_.outputs.size() && !is_direct_; ++i) {
      const Tensor& result = results.emplace_back(values_->get(network_.graph.outputs[i]).tensor);
      if (!result)
        fail(ErrorCode::unsupported, "output '{}' is a sequence", {network_.outputs[i].name});
      if (outs()[i]) claim_out(i, {result.dtype(), result.shape()});
    }
    if (values_) values_->clear();
    const auto place_of = [&](std::size_t i) {
      return is_direct_ ? std::size_t{planner_->program().steps[0].places[i]} : i;
    };
    // A result may be an input or a weight itself, so each is made its own before any is written.
    for (std::size_t i = 0; i < results.size(); ++i) {
      const bool is_given = static_cast<bool>(outs()[place_of(i)]);
      if (is_given ? is_direct_ : !options_.wants_results) continue;
      const DType dtype = network_.output_type(place_of(i), results[i].dtype());
      if (options_.is_eager || dtype != results[i].dtype() || !is_private(results[i])) {
        results[i] = builder_.apply(Cast(dtype), {results[i]});
      }
    }
    NamedTensors named;
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Tensor& out = outs()[place_of(i)];
      if (out && !is_same(out, results[i])) copy(engine, view_of(out), view_of(results[i]));
      if (options_.wants_results)
        named[network_.outputs[place_of(i)].name] = out ? out : results[i];
    }
    results.clear();
    return named;
  });
}

Profile Run::profile() {
  Profile result;
  run_named("profile", [&] {
    while (!finished()) {
      LayerProfile& layer = result.layers.emplace_back();
      const Node* node = nullptr;
      Type type;
      if (pipeline_) {
        const graph::Pipeline::Stage& stage = pipeline_->upcoming();
        layer.op = stage.origin != nullptr ? stage.origin->op : "Copy";
        type = {stage.rows.dtype, stage.rows.shape};
        type.shape[stage.axis()] = stage.length;
      } else if (segment_) {
        const graph::Plan& plan = segment_->plan;
        const graph::Plan::Layer& next = plan.layers()[layer_];
        for (const Origin* origin : next.origins) {
          layer.op += format("{}{}", {layer.op.empty() ? "" : "+", origin->op});
        }
        if (layer.op.empty()) layer.op = "Copy";
        type = plan.type_of(next);
        layer.flops = next.flops;
        result.arena_bytes = std::max(result.arena_bytes, plan.arena_bytes());
      } else {
        const Frame& frame = memory_->frames.back();
        node = frame.program->steps[frame.step].nodes[0];
        layer.op = node->origin.op;
      }
      const auto start = std::chrono::steady_clock::now();
      layer.name = advance(false).layer;
      layer.ms = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
                     .count();
      if (const Tensor& made = node != nullptr ? values_->get(node->outputs[0]).tensor : Tensor()) {
        type = {made.dtype(), made.shape()};
      }
      layer.shape = type.shape;
      layer.dtype = last_was_integer_ ? DType::int8 : type.dtype;
      layer.algorithm = last_algorithm_;
    }
    result.outputs = finish();
  });
  return result;
}

void claim_out(const Network& network, Operands outs, std::size_t index, const Type& type) {
  const Tensor out = outs(index);
  const View& view = view_of(out);
  const std::string& name = network.outputs[index].name;
  const DType declared = network.output_type(index, type.dtype);
  if (view.shape != type.shape || (view.dtype != declared && view.dtype != held_type(declared))) {
    fail("out '{}' is {} {} but the output is {} {}",
         {printable(name), view.dtype, view.shape, declared, type.shape});
  }
  for (std::size_t i = 0; i < index; ++i) {
    if (!outs(i) || !overlaps(view, view_of(outs(i)))) continue;
    fail("out '{}' overlaps out '{}'; pass separate tensors",
         {printable(name), printable(network.outputs[i].name)});
  }
  writable_view(out, "out");
}

std::string_view name_of(const graph::Plan::Layer& layer) {
  return name_of(layer.origins.empty() ? nullptr : layer.origins[0]);
}

}  // namespace convkit::detail::model
