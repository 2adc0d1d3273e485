#include "model/lowering.h"

#include <algorithm>

#include "core/heartbeat.h"
#include "model/call.h"

namespace convkit::detail::model {

Item::Item(std::vector<Value> list)
    : list_(std::make_shared<std::vector<Value>>(std::move(list))), length_(list_->size()) {}

Item Item::appended(Value value) const {
  Item longer = length_ == list_->size()
                    ? *this
                    : Item(std::vector<Value>(sequence().begin(), sequence().end()));
  longer.list_->push_back(std::move(value));
  ++longer.length_;
  return longer;
}

Constants::Constants(const Network& network) : tensors_(network.names.size()) {
  for (const Weight& weight : network.weights) {
    if (weight.name != kNone) tensors_[weight.name] = weight.tensor;
  }
}

Tensor Constants::get(Id name) const {
  const std::scoped_lock lock(mutex_);
  return tensors_[name];
}

void Constants::set(Id name, const Tensor& tensor) {
  const std::scoped_lock lock(mutex_);
  tensors_[name] = tensor;
}

Tensor Constants::once(const Node& node, FunctionRef<Tensor()> make) {
  const std::scoped_lock lock(once_mutex_);
  Tensor& tensor = by_node_[node.serial];
  if (!tensor) tensor = make();
  return tensor;
}

const QuantizedWeight* Constants::quantized(Id name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = quantized_.find(name);
  return found != quantized_.end() ? &found->second : nullptr;
}

const QuantizedWeight& Constants::keep(Id key, const QuantizedWeight& weight) {
  const std::scoped_lock lock(mutex_);
  return quantized_.try_emplace(key, weight).first->second;
}

void Lowering::bind(Inputs inputs, const Value& seed) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    set(network.graph.inputs[i], b.cast(inputs[i], held_type(inputs[i].dtype())));
  }
  set(network.seed, seed);
}

const Item& Lowering::get(Id name) {
  if (const QuantizedWeight* weight = folds_ ? quantized(name) : nullptr) {
    Item& item = folded_[name];
    if (!item.tensor) item = weight->primitive.floats(b.engine(), weight->inputs());
    return item;
  }
  Item& item = items_[name];
  if (name == kNone || item.tensor || item.is_sequence()) return item;
  item.tensor = constants_.get(name);
  if (const QuantizedWeight* weight = item.tensor ? nullptr : quantized(name))
    item.tensor = b.apply(weight->primitive, weight->inputs());
  return item;
}

void Lowering::as_node(const Node& node, FunctionRef<void()> step) {
  b.set_origin(&node.origin);
  try {
    const CallName unnamed(nullptr);
    const Heartbeat silence;  // What a listener throws must not pass for the node's error.
    step();
  } catch (const Error& error) {
    const bool mismatches = error.code() == ErrorCode::invalid_argument;
    fail(mismatches ? mismatch_ : error.code(), "node '{}' ({}): {}",
         {printable(node.origin.name), node.definition->name, error.what()});
  }
}

std::unique_ptr<Call> Lowering::start(const Node& node) {
  const auto is_constant = [&](Id name) {
    return name == kNone || constants_.get(name) || quantized(name) != nullptr;
  };
  const bool is_shared = node.definition->behaviour <= Behaviour::sizes_from_data &&
                         std::ranges::all_of(node.inputs, is_constant);
  if (is_shared && std::ranges::all_of(node.outputs, is_constant)) return nullptr;
  std::unique_ptr<Call> call;
  as_node(node, [&] {
    const auto keeps_integers = node.definition->keeps_integers;
    folds_ = false;
    if (is_shared && keeps_integers != nullptr) {
      Call own(*this, node);
      if (std::optional<QuantizedWeight> weight = keeps_integers(own)) {
        const Values inputs = weight->inputs();
        static_cast<void>(weight->primitive.infer(ViewsOf(inputs)));
        constants_.keep(node.outputs[0], *std::move(weight));
        return;
      }
    }
    folds_ = is_shared;
    call = std::make_unique<Call>(*this, node);
    if (Value first = node.definition->lower(*call)) call->give(0, std::move(first));
  });
  folds_ = false;
  if (!call) return nullptr;
  for (const Id name : node.outputs) {
    if (is_shared && name != kNone) constants_.set(name, get(name).tensor);
  }
  return call->control_flow ? std::move(call) : nullptr;
}

const Body* Lowering::next(Call& call) {
  const Body* body = nullptr;
  as_node(call.node, [&] { body = call.control_flow->next(call); });
  return body;
}

void Lowering::lower(const Node& node) {
  const std::unique_ptr<Call> call = start(node);
  while (const Body* body = call ? next(*call) : nullptr) lower(*body);
}

void Lowering::lower(const Body& body) {
  for (const Node& node : body.nodes) lower(node);
}

bool Lowering::are_weights(const Node& node, std::span<const std::size_t> places) {
  return std::ranges::all_of(places, [&](std::size_t place) {
    const Id name = place < node.inputs.size() ? node.inputs[place] : kNone;
    return name == kNone || is_same(constants_.get(name), get(name).tensor);
  });
}

Value Lowering::derived(const Node& node, std::span<const std::size_t> places,
                        FunctionRef<Value()> make) {
  return are_weights(node, places) ? constants_.once(node, make) : make();
}

Value Lowering::dequantized(const Node& node, std::span<const std::size_t> places,
                            FunctionRef<QuantizedWeight()> make) {
  if (folds_ || !are_weights(node, places)) {
    const QuantizedWeight weight = make();
    const Values inputs = weight.inputs();
    return dequantize(b, weight.primitive.spread(b, inputs));
  }
  const Id key = static_cast<Id>(network.names.size()) + node.serial;
  const QuantizedWeight* weight = quantized(key);
  if (weight == nullptr) weight = &constants_.keep(key, make());
  return b.apply(weight->primitive, weight->inputs());
}

void Lowering::count_iteration() {
  if (++iterations_ > kMostIterations) {
    fail(ErrorCode::unsupported, "the loops of one run may have {} iterations in all",
         {kMostIterations});
  }
}

}  // namespace convkit::detail::model
