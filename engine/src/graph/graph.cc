#include "graph/graph.h"

#include <algorithm>

#include "core/tensor_state.h"
#include "primitives/copy.h"
#include "primitives/eager.h"
#include "primitives/prepared.h"
#include "primitives/quantized_weight.h"
#include "primitives/views.h"

namespace convkit::detail::graph {

Id id_of(const Value& x) { return x && is_placeholder(x) ? state_of(x).id : kNone; }

Value Graph::new_placeholder(const Type& type, Id node) {
  Value value = make_placeholder(type.shape, type.dtype, value_count());
  values_.push_back({node});
  return value;
}

Value Graph::add_input(const Shape& shape, DType dtype) {
  return inputs_.emplace_back(new_placeholder({dtype, shape}, kNone));
}

void Graph::add_output(const Value& value) {
  origin_ = nullptr;
  outputs_.push_back(append(Cast(value.dtype()), {value}, {{value.dtype(), value.shape()}})[0]);
  ++values_.back().uses;
}

void Graph::count_uses(Inputs values) {
  for (const Value& value : values) {
    if (id_of(value) != kNone) ++values_[id_of(value)].uses;
  }
}

Values Graph::append(const Primitive& primitive, Inputs inputs, const Types& types) {
  Values outputs;
  for (const Type& type : types) {
    outputs.push_back(new_placeholder(type, static_cast<Id>(nodes_.size())));
  }
  nodes_.push_back(std::make_unique<Node>(Node{primitive.clone(),
                                               {inputs.begin(), inputs.end()},
                                               {outputs.begin(), outputs.end()},
                                               origin_}));
  count_uses(inputs);
  return outputs;
}

Values Graph::make(const Primitive& primitive, Inputs inputs, const Types& types) {
  if (are_constants(inputs) && primitive.as<DequantizeWeight>() == nullptr) {
    Index offset = 0;
    const bool is_view =
        !inputs.empty() && inputs[0] && primitive.view(view_of(inputs[0]), types[0].shape, offset);
    if (!is_view && budget_ != kUnlimited) {
      if (!primitive.takes_linear_time()) spend(kUnlimited);
      for (const Type& type : types) spend(element_count(type.shape));
      for (const Value& input : inputs) spend(input ? input.size() : 0);
    }
    if (!is_view && size_tests != nullptr)
      add_tests(*size_tests, origin_, *this, primitive, inputs);
    // A view must also have sizes that a placeholder could have.
    if (is_view) make_placeholder(types[0].shape, types[0].dtype, 0);
    return Eager(engine()).make(primitive, inputs, types);
  }
  // Two transposes or two reshapes in a row become one.
  if (const auto* second = primitive.as<Permute>()) {
    if (const auto* first = made_by<Permute>(inputs[0])) {
      return {permute(producer(inputs[0])->inputs[0], permuted(first->order(), second->order()))};
    }
  }
  if (primitive.as<Reshape>() != nullptr && made_by<Reshape>(inputs[0]) != nullptr) {
    return {reshape(producer(inputs[0])->inputs[0], types[0].shape)};
  }
  return append(primitive, inputs, types);
}

bool Graph::is_constant(const Value& x) const { return !is_placeholder(x); }

const View& Graph::elements(const Value& x) const {
  if (is_constant(x)) return view_of(x);
  if (budget_ != kUnlimited) throw OverBudget{};
  fail(ErrorCode::unsupported, "an input must be known before the run, but is computed during it");
}

void Graph::spend(Index elements) {
  if (budget_ == kUnlimited) return;
  if (elements > budget_) throw OverBudget{};
  budget_ -= elements;
}

void Graph::note_crop(double difference) {
  if (size_tests != nullptr) add_test(*size_tests, origin_, {SizeTest::Kind::crop, difference});
}

Node* Graph::producer(const Value& x) const {
  const Id node = id_of(x) == kNone ? kNone : values_[id_of(x)].node;
  return node == kNone ? nullptr : nodes_[node].get();
}

Id Graph::uses(const Value& x) const { return values_[id_of(x)].uses; }

bool Graph::is_dead(const Node& node) const {
  return std::ranges::all_of(node.outputs, [&](const Value& output) { return uses(output) == 0; });
}

void Graph::release(std::vector<Value> values) {
  while (!values.empty()) {
    const Value value = std::move(values.back());
    values.pop_back();
    if (id_of(value) == kNone || --values_[id_of(value)].uses > 0) continue;
    const Node* node = producer(value);
    if (node == nullptr || !is_dead(*node)) continue;
    for (const Value& input : node->inputs) values.push_back(input);
  }
}

void Graph::update(Node& node, const Primitive& primitive, Inputs inputs) {
  primitive.resolved(ViewsOf(inputs),
                     [&](const Primitive& own, const Types&) { node.primitive = own.clone(); });
  count_uses(inputs);
  std::vector<Value> others(inputs.begin(), inputs.end());
  node.inputs.swap(others);
  release(std::move(others));
}

void Graph::rewrite(FunctionRef<Value(const Node&)> rule) {
  std::vector<Value> successors(value_count());
  // NOLINTNEXTLINE(modernize-loop-convert): a rule may append nodes.
  for (std::size_t index = 0, count = nodes_.size(); index < count; ++index) {
    Node& node = *nodes_[index];
    for (Value& input : node.inputs) {
      if (id_of(input) < successors.size() && successors[id_of(input)])
        input = successors[id_of(input)];
    }
    origin_ = node.origin;
    const Value successor = rule(node);
    if (!successor) continue;
    const Id old = id_of(node.outputs[0]);
    successors[old] = successor;
    if (id_of(successor) != kNone) values_[id_of(successor)].uses += values_[old].uses;
    values_[old].uses = 0;
    if (is_dead(node)) release(node.inputs);
  }
  remove_dead_nodes();
}

void Graph::remove_dead_nodes() {
  const auto add_producers = [&](Inputs values, std::vector<Id>& list) {
    for (const Value& value : values) {
      if (id_of(value) != kNone) list.push_back(values_[id_of(value)].node);
    }
  };
  std::vector<Id> roots;
  add_producers(outputs_, roots);
  const Order order = dependency_order(nodes_.size(), roots, [&](Id node, std::vector<Id>& list) {
    add_producers(nodes_[node]->inputs, list);
  });
  std::vector<std::unique_ptr<Node>> kept;
  kept.reserve(order.items.size());
  std::ranges::fill(values_, ValueInfo());
  for (const Id index : order.items) {
    for (const Value& output : nodes_[index]->outputs) {
      values_[id_of(output)].node = static_cast<Id>(kept.size());
    }
    count_uses(kept.emplace_back(std::move(nodes_[index]))->inputs);
  }
  count_uses(outputs_);
  nodes_ = std::move(kept);
}

}  // namespace convkit::detail::graph
