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

std::vector<Tensor> Plan::run(const Machine& machine, std::span<const Tensor> inputs,
                              std::byte* arena, FunctionRef<void(std::size_t)> before) const {
  std::vector<Tensor> outputs;
  outputs.reserve(program_.outputs.size());
  for (const Id id : program_.outputs) {
    outputs.push_back(allocate(program_[id].shape, program_[id].dtype));
  }
  const auto view = [&](Id id) {
    const Place& place = places_[id];
    const Value& owner = program_[place.owner];
    View seen{nullptr, program_[id].dtype, program_[id].shape, place.strides};
    if (offsets_[place.owner] >= 0) {
      seen.data = arena + offsets_[place.owner];
    } else if (owner.kind == Kind::constant) {
      seen.data = view_of(owner.tensor).data;
    } else {
      seen.data =
          view_of(owner.kind == Kind::input ? inputs[owner.axis] : outputs[owner.axis]).data;
    }
    seen.data = seen.at(place.offset);
    return seen;
  };
  for (std::size_t i = 0; i < layers_.size(); ++i) {
    before(i);
    compute(machine, program_[layers_[i]], view(layers_[i]), view);
  }
  before(layers_.size());
  return outputs;
}

}  // namespace convkit::detail::graph
