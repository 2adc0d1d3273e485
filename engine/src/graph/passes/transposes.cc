// TensorFlow's exports transpose around each convolution, and would keep it from its activation.
#include "graph/passes/passes.h"

namespace convkit::detail::graph {

Id sink_transposes(Builder& b, Id id) {
  const Value& value = b[id];
  if (value.kind == Kind::permute && b[value.inputs[0]].kind == Kind::permute) {
    return b.permute(value.inputs[0], value.dims);
  }
  if (value.kind != Kind::map) return id;
  for (const Id operand : value.operands()) {
    const Value& transpose = b[operand];
    if (transpose.kind != Kind::permute || transpose.shape != value.shape) continue;
    const std::size_t rank = value.shape.size();
    const Dims back = inverse_axes(transpose.dims);
    const auto turn_back = [&](Id& x) {
      if (x == kNone) return;
      x = b.permute(b.reshape(x, joined(repeated(rank - b.shape(x).size(), 1), b.shape(x))), back);
    };
    Value before = value;
    before.shape = b.shape(transpose.inputs[0]);
    turn_back(before.inputs[0]);
    for (Link& link : before.chain) {
      turn_back(link.b.id);
      turn_back(link.c.id);
    }
    return b.permute(b.add(std::move(before)), transpose.dims);
  }
  return id;
}

}  // namespace convkit::detail::graph
