#include "graph/plan.h"

#include "core/tensor_state.h"
#include "graph/filter.h"

namespace convkit::detail::graph {

Plan::Plan(const Machine& machine, Program program, std::span<const Rule> rules, Filters& filters)
    : program_(std::move(program)) {
  Builder builder(machine, program_);
  for (const Rule rule : rules) rewrite(builder, rule);
  for (Id id = 0; id < program_.size(); ++id) {
    if (program_[id].kind == Kind::conv) claim_filter(machine.engine, program_[id], filters);
  }
  program_.sweep();
  places_ = lay_out(program_);
  arena_bytes_ = assign_arena(program_, places_, offsets_);
  for (Id id = 0; id < program_.size(); ++id) {
    if (places_[id].computed) layers_.push_back(id);
  }
}

void Plan::claim_filter(Engine& engine, Value& conv, Filters& filters) const {
  std::array<Tensor, 3> constants;
  for (std::size_t i = 0; i < constants.size(); ++i) {
    const Id id = conv.inputs[1 + i];
    if (id == kNone) continue;
    if (program_[id].kind != Kind::constant) return;
    constants[i] = program_[id].tensor;
  }
  const PackedFilter::Source source{constants[0], constants[1], constants[2], conv.clamp};
  std::shared_ptr<const PackedFilter>& filter = filters[conv.node];
  if (!filter || !filter->matches(engine, source)) {
    filter = std::make_shared<const PackedFilter>(engine, *conv.sliding, source);
  }
  conv.filter = filter;
  conv.inputs.resize(1);
}

void Plan::prepare(Workspace& workspace) const {
  workspace.arena.reserve(arena_bytes_);
  for (const Id id : program_.outputs) {
    workspace.outputs.push_back(allocate(program_[id].shape, program_[id].dtype));
  }
}

void Plan::run_layer(const Machine& machine, const Workspace& workspace, std::size_t layer) const {
  const auto block = [&](Id id) {
    const Value& owner = program_[id];
    if (offsets_[id] >= 0) return workspace.arena.data() + offsets_[id];
    if (owner.kind == Kind::constant) return view_of(owner.tensor).data;
    return view_of((owner.kind == Kind::input ? workspace.inputs : workspace.outputs)[owner.axis])
        .data;
  };
  const auto view = [&](Id id) {
    const Place& place = places_[id];
    View seen{block(place.owner), program_[id].dtype, program_[id].shape, place.strides};
    seen.data = seen.at(place.offset);
    const Value& owner = program_[place.owner];
    seen.foreign = owner.kind == Kind::input && view_of(workspace.inputs[owner.axis]).foreign;
    return seen;
  };
  compute(machine, program_[layers_[layer]], view(layers_[layer]), view);
}

}  // namespace convkit::detail::graph
