#include "graph/plan.h"

#include <algorithm>

#include "core/tensor_state.h"
#include "graph/layout.h"

namespace convkit::detail::graph {

void Workspace::bind(Inputs given_inputs, Inputs given_outputs) {
  inputs.clear();
  outputs.clear();
  for (const Tensor& input : given_inputs) inputs.push_back(view_of(input));
  for (const Tensor& output : given_outputs) outputs.push_back(view_of(output));
}

Plan::Plan(const Graph& graph, PreparedCache& cache) : input_count_(graph.inputs().size()) {
  using Block = LayerOperand::Block;
  const std::vector<Place> places = lay_out(graph);
  std::vector<Index> offsets;
  arena_bytes_ = assign_arena(graph, places, offsets);
  // A block outside the arena is an input or an output. This numbers those, the inputs first.
  std::vector<Id> outside(graph.value_count(), kNone);
  Id count = 0;
  for (const Value& input : graph.inputs()) outside[id_of(input)] = count++;
  for (const Value& output : graph.outputs()) {
    outside[id_of(output)] = count++;
    output_types_.push_back({output.dtype(), output.shape()});
  }

  const auto operand_for = [&](const Value& value) -> LayerOperand {
    if (!value) return {};
    if (id_of(value) == kNone) {
      return {.block = Block::constant, .view = view_of(constants_.emplace_back(value))};
    }
    const Place& place = places[id_of(value)];
    const Index offset = place.offset * element_size(value.dtype());
    const View view = {nullptr, value.dtype(), value.shape(), place.strides};
    const Id index = outside[place.owner];
    if (index == kNone) return {Block::arena, 0, offsets[place.owner] + offset, view};
    if (index < input_count_) return {Block::input, index, offset, view};
    return {Block::output, index - static_cast<Id>(input_count_), offset, view};
  };
  for (const auto& node : graph.nodes()) {
    if (places[id_of(node->outputs[0])].computed) {
      cache.enter(graph.engine(), node->origin);
      std::shared_ptr<const Primitive> prepared = node->primitive->prepare(cache, node->inputs);
      Layer& layer =
          layers_.emplace_back(Layer{prepared ? prepared : node->primitive, node->fused,
                                     operands_.size(), node->inputs.size(), node->outputs.size()});
      layer.flops = node->primitive->flops(ViewsOf(node->inputs), node->outputs[0].shape());
      if (node->origin != nullptr) layer.origins.insert(layer.origins.begin(), node->origin);
      for (const auto* values : {&node->inputs, &node->outputs}) {
        for (const Value& value : *values) operands_.push_back(operand_for(value));
      }
    }
    if (outside[id_of(node->outputs[0])] != kNone) completions_.push_back(layers_.size());
  }
}

Index Plan::own_bytes() const {
  constexpr Index kPrimitiveBytes = 1024;
  Index bytes =
      std::ssize(layers_) * kPrimitiveBytes + std::ssize(operands_) * Index{sizeof(LayerOperand)};
  for (const Tensor& constant : constants_) {
    const TensorState& state = state_of(constant);
    // Its other handles may all be in this plan, as those of a mask that each layer reads are.
    const auto is_this = [&](const Tensor& other) { return is_same(other, constant); };
    const bool is_own =
        state.storage.use_count() == 1 &&
        (state.handles == 1 || (state.storage->buffer.size() > 4096 &&
                                state.handles == std::ranges::count_if(constants_, is_this)));
    bytes += (Index{sizeof state} + (is_own ? state.storage->buffer.size() : 0)) / state.handles;
  }
  return bytes;
}

Type Plan::type_of(const Layer& layer) const {
  const View& view = operands_[layer.first + layer.inputs].view;
  return {view.dtype, view.shape};
}

std::size_t Plan::layers_for(std::size_t count) const {
  return count == 0 ? 0 : completions_[count - 1];
}

std::vector<bool> Plan::read_from(std::size_t first_layer) const {
  std::vector<bool> read(input_count_ + output_types_.size());
  for (const Layer& layer : std::span(layers_).subspan(first_layer)) {
    for (const LayerOperand& operand : std::span(operands_).subspan(layer.first, layer.inputs)) {
      if (operand.block == LayerOperand::Block::input) read[operand.index] = true;
      if (operand.block == LayerOperand::Block::output) read[input_count_ + operand.index] = true;
    }
  }
  return read;
}

std::vector<Tensor> Plan::allocate_outputs() const {
  std::vector<Tensor> outputs;
  outputs.reserve(output_types_.size());
  for (const Type& type : output_types_) outputs.push_back(allocate(type.shape, type.dtype));
  return outputs;
}

void Plan::run_layer(Engine& engine, const Workspace& workspace, std::size_t index) const {
  using Block = LayerOperand::Block;
  const Layer& layer = layers_[index];
  const auto operands = std::span(operands_).subspan(layer.first, layer.inputs + layer.outputs);
  Index written = 0;
  for (const LayerOperand& output : operands.subspan(layer.inputs)) written += output.view.size();
  if (written == 0) return;

  SmallVector<View, 6> bound;
  for (const LayerOperand& operand : operands) {
    if (operand.block == Block::absent || operand.block == Block::constant) continue;
    bound.push_back(operand.view);
    View& view = bound[bound.size() - 1];
    if (operand.block == Block::arena) {
      view.data = workspace.arena.data() + operand.offset;
      continue;
    }
    const View& whole =
        (operand.block == Block::input ? workspace.inputs : workspace.outputs)[operand.index];
    view.data = whole.data + operand.offset;
    view.foreign = whole.foreign;
  }
  SmallVector<const View*, 24> views;
  const View* next = bound.data();
  for (const LayerOperand& operand : operands) {
    views.push_back(operand.block == Block::absent     ? nullptr
                    : operand.block == Block::constant ? &operand.view
                                                       : next++);
  }
  layer.primitive->eval(engine, {views.data(), layer.inputs},
                        {views.data() + layer.inputs, layer.outputs});
}

}  // namespace convkit::detail::graph
