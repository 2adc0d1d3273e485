#include "onnx/export/writer.h"

#include "core/tensor_state.h"
#include "primitives/eager.h"
#include "primitives/prepared.h"
#include "primitives/quantized_weight.h"
#include "primitives/views.h"

namespace convkit::detail::onnx {

using graph::id_of;

void refuse_export(const char* what) {
  fail(ErrorCode::unsupported, "{} cannot be written as ONNX, so it cannot be traced", {what});
}

bool Writer::is_constant(const Value& x) const { return !is_placeholder(x); }

const View& Writer::elements(const Value& x) const {
  if (!is_constant(x)) refuse_export("a size that is computed from elements");
  return view_of(x);
}

Dims Writer::order_of(const Value& x) const {
  return is_constant(x) ? identity_axes(x.shape().size()) : values_[id_of(x)].order;
}

Value Writer::new_value(Id wire, const Dims& order) {
  const Type& type = draft.wires[wire].type;
  values_.push_back({wire, order});
  return make_placeholder(permuted(type.shape, order), type.dtype,
                          static_cast<Id>(values_.size() - 1));
}

Value Writer::add(ExportGraph::Wire wire) {
  const Dims order = identity_axes(wire.type.shape.size());
  draft.wires.push_back(std::move(wire));
  return new_value(static_cast<Id>(draft.wires.size() - 1), order);
}

Value Writer::sizes(const Dims& list, const Dims& shorthands, bool may_infer) {
  return size_list(list, shorthands, may_infer);
}

Value Writer::pads(const Dims& before, const Dims& after) {
  std::vector<Index> list(before.begin(), before.end());
  list.insert(list.end(), after.begin(), after.end());
  return size_list(list, {}, false);
}

Value Writer::size_list(std::span<const Index> list, const Dims& shorthands, bool may_infer) {
  const Shape shape = {std::ssize(list)};
  std::vector<Index> others(shorthands.begin(), shorthands.end());
  others.resize(list.size(), ExportGraph::kNoShorthand);
  return add({{DType::int64, shape}, {}, integer_list(list, shape), std::move(others), may_infer});
}

Id Writer::wire_of(const Value& x) {
  if (!x) return kNone;
  const Type type = {x.dtype(), x.shape()};
  const Dims order = order_of(x);
  std::pair<std::uint64_t, std::uint64_t> key = {reinterpret_cast<std::uintptr_t>(Access::state(x)),
                                                 0};
  const Id source = is_constant(x) ? kNone : values_[id_of(x)].wire;
  if (source != kNone) {
    if (order == identity_axes(order.size())) return source;
    key.first = source;
    for (const Index axis : order) {
      key.second = key.second * Dims::kCapacity + static_cast<std::uint64_t>(axis);
    }
  }
  if (const auto found = made_.find(key); found != made_.end()) return found->second;
  const Value made = source == kNone ? add({.type = type, .constant = x})
                                     : node("Transpose", {permute(x, inverse_axes(order))}, type,
                                            Attributes().integers("perm", order));
  return made_[key] = values_[id_of(made)].wire;
}

Values Writer::node_all(const char* op, Inputs inputs, const Types& types,
                        const Attributes& attributes) {
  while (!inputs.empty() && !inputs.back()) inputs = inputs.first(inputs.size() - 1);
  ExportGraph::Node made = {op, {}, {}, attributes};
  for (const Value& input : inputs) made.inputs.push_back(wire_of(input));
  Values outputs;
  for (const Type& type : types) {
    made.outputs.push_back(static_cast<Id>(draft.wires.size()));
    outputs.push_back(add({type}));
  }
  draft.nodes.push_back(std::move(made));
  return outputs;
}

Value Writer::node(const char* op, Inputs inputs, const Type& type, const Attributes& attributes) {
  return node_all(op, inputs, {type}, attributes)[0];
}

void Writer::add_output(const Value& value, const std::string& name) {
  Id wire = wire_of(value);
  if (draft.wires[wire].constant || !draft.wires[wire].name.empty()) {
    wire = wire_of(node("Identity", {value}, {value.dtype(), value.shape()}));
  }
  draft.wires[wire].name = name;
  draft.outputs.push_back(wire);
}

Values Writer::make(const Primitive& primitive, Inputs inputs, const Types& types) {
  if (are_constants(inputs) && primitive.as<DequantizeWeight>() == nullptr)
    return Eager(engine()).make(primitive, inputs, types);
  if (const auto* permutation = primitive.as<Permute>()) {
    const Permuted x = values_[id_of(inputs[0])];
    return {new_value(x.wire, permuted(x.order, permutation->order()))};
  }
  for (const auto table : {axis_rules(), elementwise_rules(), image_rules(), quantized_rules(),
                           sequence_rules(), window_rules()}) {
    for (const ExportRule& rule : table) {
      if (rule.primitive != primitive.name()) continue;
      Export e = {*this, inputs, types};
      Values outputs = {rule.write(primitive, e)};
      for (const Value& other : e.others) outputs.push_back(other);
      return outputs;
    }
  }
  refuse_export(primitive.name());
}

Stored::Stored(Writer& w, const Value& value)
    : w(w), order(w.order_of(value)), axes(inverse_axes(order)), x(arranged(value)) {}

Value Stored::node(const char* op, Inputs inputs, const Type& type,
                   const Attributes& attributes) const {
  return w.permute(w.node(op, inputs, {type.dtype, arranged(type.shape)}, attributes), order);
}

ExportGraph draft_of(const graph::NamedGraph& source, bool is_dynamic) {
  const graph::Graph& graph = source.graph;
  Writer w(graph.engine(), is_dynamic);
  std::vector<Value> written(graph.value_count());
  for (std::size_t i = 0; i < source.inputs.size(); ++i) {
    const Value& input = graph.inputs()[i];
    written[id_of(input)] =
        w.add({{input.dtype(), input.shape()}, source.inputs[i].name, source.inputs[i].weight});
  }
  w.draft.inputs = static_cast<Id>(source.inputs.size());
  for (const auto& node : graph.nodes()) {
    Values inputs;
    for (const Value& input : node->inputs) {
      inputs.push_back(id_of(input) == kNone ? input : written[id_of(input)]);
    }
    const Values outputs = w.apply_all(*node->primitive, inputs);
    for (std::size_t i = 0; i < node->outputs.size(); ++i) {
      const Value& output = node->outputs[i];
      if (i < outputs.size()) written[id_of(output)] = outputs[i];
      if (i >= outputs.size() && graph.uses(output) > 0) refuse_export(node->primitive->name());
    }
  }
  for (std::size_t i = 0; i < source.outputs.size(); ++i) {
    w.add_output(written[id_of(graph.outputs()[i])], source.outputs[i]);
  }
  return std::move(w.draft);
}

}  // namespace convkit::detail::onnx
