#include "graph/builder.h"

#include <algorithm>

#include "core/copy.h"
#include "core/fail.h"
#include "core/tensor_state.h"
#include "math/map.h"

namespace convkit::detail::graph {

void Builder::spend(Index elements) {
  if (budget_ == kUnlimited) return;
  if (elements > budget_) throw TrialOver{};
  budget_ -= elements;
}

Value Builder::from(Kind kind, Id x) const {
  return {.kind = kind, .dtype = program_[x].dtype, .shape = shape(x), .inputs = {x}};
}

Id Builder::add(Value value) {
  // Even an empty value's strides, and a sum of a few sizes in bytes, must not overflow.
  Index extent = 64;
  for (const Index size : value.shape) extent = checked_mul(extent, std::max<Index>(size, 1));
  const Index count = element_count(value.shape);

  const std::vector<Id> operands = value.operands();
  if (!operands.empty() && std::ranges::all_of(operands, [&](Id id) { return is_constant(id); })) {
    if (value.kind >= Kind::reshape) {
      spend(count);
      for (const Id id : operands) spend(element_count(shape(id)));
      // The work of these grows faster than their sizes.
      if (value.sliding || value.kind == Kind::matmul || value.kind == Kind::local_norm) {
        spend(kUnlimited);
      }
    }
    value = {.kind = Kind::constant,
             .dtype = value.dtype,
             .shape = value.shape,
             .tensor = evaluate(machine_, value, [&](Id id) { return program_[id].tensor; })};
  } else {
    for (const Id id : operands) ++program_[id].uses;
  }
  if (value.node == kNone) value.node = node_;
  value.uses = 0;
  program_.values.push_back(std::make_unique<Value>(std::move(value)));
  return program_.size() - 1;
}

Id Builder::constant(Tensor tensor) {
  return add({.kind = Kind::constant,
              .dtype = tensor.dtype(),
              .shape = tensor.shape(),
              .tensor = std::move(tensor)});
}

Id Builder::filled(double number, DType dtype, const Shape& shape) {
  const View one = View::dense(&number, DType::float64, {});
  return broadcast(constant(copy_of(machine_.engine, one, dtype)), shape);
}

void Builder::read(Id id, DType dtype, FunctionRef<void*(std::size_t)> make_room) {
  if (!is_constant(id)) throw TrialOver{};
  const View& view = view_of(program_[id].tensor);
  if (view.size() > kLongestList) fail("a list of sizes has shape {}", {view.shape});
  if (view.size() > 2 * Index{Dims::kCapacity}) spend(view.size());
  if (view.size() == 0) return;
  void* data = make_room(static_cast<std::size_t>(view.size()));
  copy(machine_.engine, View::dense(data, dtype, view.shape), view);
}

std::vector<Index> Builder::integers(Id id) {
  std::vector<Index> list;
  if (is_float(program_[id].dtype)) fail("expected integers, got {}", {program_[id].dtype});
  read(id, DType::int64, [&](std::size_t count) -> void* {
    list.resize(count);
    return list.data();
  });
  return list;
}

std::vector<double> Builder::reals(Id id) {
  std::vector<double> list;
  read(id, DType::float64, [&](std::size_t count) -> void* {
    list.resize(count);
    return list.data();
  });
  return list;
}

Id Builder::permute(Id x, const Dims& axes) {
  const Value& source = program_[x];
  const bool merges = source.kind == Kind::permute;
  Value value = from(Kind::permute, merges ? source.inputs[0] : x);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const auto axis = static_cast<std::size_t>(axes[i]);
    value.shape[i] = source.shape[axis];
    value.dims.push_back(merges ? source.dims[axis] : axes[i]);
  }
  return value.dims == identity_axes(axes.size()) ? value.inputs[0] : add(std::move(value));
}

Id Builder::slice(Id x, std::size_t axis, Index start, Index count, Index step) {
  if (count <= 1) step = 1;
  if (count == shape(x)[axis] && step == 1) return x;
  Value value = from(Kind::slice, x);
  value.shape[axis] = count;
  value.axis = axis;
  value.dims = {count == 0 ? 0 : start, step};
  return add(std::move(value));
}

Id Builder::broadcast(Id x, const Shape& target) {
  Value value = from(Kind::broadcast, x);
  element_count(target);
  value.shape = broadcast_shapes(shape(x), target);
  return value.shape == shape(x) ? x : add(std::move(value));
}

Id Builder::reshape(Id x, const Shape& target) {
  if (element_count(target) != element_count(shape(x))) {
    fail("cannot reshape {} to {}", {shape(x), target});
  }
  if (target == shape(x)) return x;
  if (program_[x].kind == Kind::reshape) x = program_[x].inputs[0];
  Value value = from(Kind::reshape, x);
  value.shape = target;
  return target == shape(x) ? x : add(std::move(value));
}

Id Builder::cast(Id x, DType dtype) {
  Value value = from(Kind::cast, x);
  value.dtype = dtype;
  return dtype == program_[x].dtype ? x : add(std::move(value));
}

Id Builder::map(ElementOp op, Id a, Argument b, Argument c) {
  Value value = from(Kind::map, a);
  if (op == ElementOp::where) value.dtype = program_[b.id].dtype;
  if (op >= ElementOp::equal && op <= ElementOp::less) value.dtype = DType::boolean;
  for (const Id id : {b.id, c.id}) {
    if (id != kNone) value.shape = broadcast_shapes(value.shape, shape(id));
  }
  // Constant float scalars become numbers, which is how passes recognise them.
  const auto is_number = [&](Id id) {
    return id != kNone && is_constant(id) && is_float(program_[id].dtype) &&
           program_[id].dtype == program_[a].dtype && element_count(shape(id)) == 1;
  };
  Link link{op, b, c};
  if (is_number(a) && b.id != kNone && program_[b.id].dtype == program_[a].dtype &&
      op != ElementOp::where) {
    std::swap(value.inputs[0], link.b.id);
    link.swapped = op != ElementOp::add && op != ElementOp::mul && op != ElementOp::mul_add;
  }
  for (Argument* argument : {&link.b, &link.c}) {
    if (is_number(argument->id)) *argument = reals(argument->id)[0];
  }
  value.chain.push_back(link);
  return add(std::move(value));
}

Id Builder::reduce(Reduction reduction, Id x, unsigned axes) {
  Value value = from(Kind::reduce, x);
  value.mode = static_cast<int>(reduction);
  for (std::size_t i = 0; i < value.shape.size(); ++i) {
    if (((axes >> i) & 1U) != 0) value.shape[i] = 1;
  }
  return add(std::move(value));
}

}  // namespace convkit::detail::graph
