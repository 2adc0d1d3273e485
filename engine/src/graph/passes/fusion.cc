// The rules that apply element-wise functions while their input is in registers or cache.
#include "graph/passes/passes.h"
#include "math/map.h"

namespace convkit::detail::graph {
namespace {

using Op = ElementOp;

/// How much it is worth to append `next` to the chain of value `id`; 0 if it cannot be.
int merit(const Builder& b, Id id, const Value& next) {
  if (id == kNone) return 0;
  const Value& head = b[id];
  if (head.uses != 1 || head.shape != next.shape || head.chain.size() == kMaxSteps) return 0;
  if (head.kind == Kind::conv) return 2;
  if (head.kind != Kind::map) return 0;
  for (const Id operand : head.operands()) {
    if (b[operand].dtype != head.dtype) return 0;
  }
  return 1;
}

}  // namespace

Id fuse_clamps(Builder& b, Id id) {
  const Value& value = b[id];
  const Link* link = sole_link(b, value);
  if (link == nullptr || link->b.id != kNone || link->c.id != kNone ||
      !is_open_convolution(b, value.inputs[0]) || b.shape(value.inputs[0]) != value.shape) {
    return id;
  }
  Clamp clamp;
  const bool both = link->op == Op::clamp && !link->swapped;
  if (both || link->op == Op::relu || link->op == Op::max) clamp.low = link->b.number;
  if (both) clamp.high = link->c.number;
  if (link->op == Op::min) clamp.high = link->b.number;
  const bool ordered = clamp.low < clamp.high;  // False for a NaN, too.
  if (!ordered || clamp == Clamp{}) return id;
  Value conv = extended(b[value.inputs[0]], value);
  conv.clamp = clamp;
  return b.add(std::move(conv));
}

Id fuse_chains(Builder& b, Id id) {
  const Value& value = b[id];
  const Link* found = sole_link(b, value);
  if (found == nullptr) return id;
  Link link = *found;
  Id source = value.inputs[0];
  if (merit(b, link.b.id, value) > merit(b, source, value)) {
    std::swap(source, link.b.id);
    link.swapped = !link.swapped;
  }
  if (merit(b, source, value) == 0) return id;
  Value head = extended(b[source], value);
  head.chain.push_back(link);
  return b.add(std::move(head));
}

}  // namespace convkit::detail::graph
