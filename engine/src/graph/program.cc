#include "graph/program.h"

#include "core/tensor_state.h"
#include "graph/order.h"

namespace convkit::detail::graph {

std::vector<Id> Value::operands() const {
  std::vector<Id> ids;
  const auto add = [&](Id id) {
    if (id != kNone) ids.push_back(id);
  };
  for (const Id id : inputs) add(id);
  for (const Link& link : chain) {
    add(link.b.id);
    add(link.c.id);
  }
  return ids;
}

void Value::renumber(const std::vector<Id>& new_ids) {
  const auto change = [&](Id& id) {
    if (id != kNone) id = new_ids[id];
  };
  for (Id& id : inputs) change(id);
  for (Link& link : chain) {
    change(link.b.id);
    change(link.c.id);
  }
}

void Program::sweep() {
  const Order order = dependency_order(size(), outputs, [&](Id id, std::vector<Id>& list) {
    for (const Id operand : values[id]->operands()) list.push_back(operand);
  });
  std::vector<Id> new_ids(size(), kNone);
  std::vector<std::unique_ptr<Value>> kept;
  for (const Id id : order.items) {
    new_ids[id] = static_cast<Id>(kept.size());
    Value& value = *kept.emplace_back(std::move(values[id]));
    value.uses = 0;
    value.renumber(new_ids);
    for (const Id operand : value.operands()) ++kept[operand]->uses;
  }
  values = std::move(kept);
  for (Id& output : outputs) {
    output = new_ids[output];
    ++values[output]->uses;
  }
}

std::optional<View> view_for(const Value& value, const View& x, Index& offset) {
  offset = 0;
  if (element_count(value.shape) == 0) return View::dense(x.data, x.dtype, value.shape);
  switch (value.kind) {
    case Kind::permute:
      return x.permuted(value.dims);
    case Kind::slice:
      offset = value.dims[0] * x.strides[value.axis];
      return x.sliced(value.axis, 0, value.shape[value.axis], value.dims[1]);
    case Kind::broadcast:
      return x.broadcast(value.shape);
    default:
      return x.reshaped(value.shape);
  }
}

Tensor evaluate(const Machine& machine, const Value& value, FunctionRef<Tensor(Id)> operand) {
  if (is_view(value.kind)) {
    const Tensor x = operand(value.inputs[0]);
    Index offset = 0;
    if (std::optional<View> view = view_for(value, view_of(x), offset)) {
      view->data = view->at(offset);
      return alias(x, *view);
    }
  }
  Tensor y = allocate(value.shape, value.dtype);
  compute(machine, value, view_of(y), [&](Id id) -> View { return view_of(operand(id)); });
  return y;
}

std::vector<Tensor> interpret(const Machine& machine, const Program& program,
                              std::span<const Tensor> inputs) {
  return interpret(program, inputs, [&](const Value& value, FunctionRef<Tensor(Id)> operand) {
    return evaluate(machine, value, operand);
  });
}

std::vector<Tensor> interpret(
    const Program& program, std::span<const Tensor> inputs,
    FunctionRef<Tensor(const Value&, FunctionRef<Tensor(Id)>)> evaluator) {
  std::vector<Tensor> tensors(program.size());
  std::vector<Id> reads(program.size(), 0);
  for (Id id = 0; id < program.size(); ++id) {
    const Value& value = program[id];
    if (value.kind == Kind::input) {
      tensors[id] = inputs[value.axis];
    } else if (value.kind == Kind::constant) {
      tensors[id] = value.tensor;
    } else {
      tensors[id] = evaluator(value, [&](Id operand) { return tensors[operand]; });
    }
    for (const Id operand : value.operands()) {
      if (++reads[operand] == program[operand].uses) tensors[operand] = {};
    }
  }
  std::vector<Tensor> outputs;
  outputs.reserve(program.outputs.size());
  for (const Id id : program.outputs) outputs.push_back(tensors[id]);
  return outputs;
}

}  // namespace convkit::detail::graph
