// Applies a rule throughout a program.
#include "graph/passes/passes.h"

namespace convkit::detail::graph {
namespace {

/// Hands the uses of `old` to `heir`, and takes back those of whatever is no longer needed.
void replace(Program& program, Id old, Id heir) {
  program[heir].uses += program[old].uses;
  std::vector<Id> unused = {old};
  while (!unused.empty()) {
    const Value& value = program[unused.back()];
    unused.pop_back();
    for (const Id operand : value.operands()) {
      if (--program[operand].uses == 0) unused.push_back(operand);
    }
  }
}

}  // namespace

void rewrite(Builder& b, Rule rule) {
  Program& program = b.program();
  std::vector<Id> heirs(program.size());
  for (Id id = 0; id < heirs.size(); ++id) {
    program[id].renumber(heirs);
    b.set_node(program[id].node);
    heirs[id] = rule(b, id);
    if (heirs[id] != id) replace(program, id, heirs[id]);
  }
  program.sweep();
}

const Link* sole_link(const Builder& b, const Value& value) {
  if (value.kind != Kind::map || value.chain.size() != 1 || !is_float(value.dtype)) return nullptr;
  for (const Id id : value.operands()) {
    if (b[id].dtype != value.dtype) return nullptr;
  }
  return value.chain.data();
}

bool is_open_convolution(const Builder& b, Id id) {
  if (id == kNone) return false;
  const Value& value = b[id];
  return value.kind == Kind::conv && value.uses == 1 && value.chain.empty() &&
         value.clamp == Clamp{};
}

Value extended(const Value& head, const Value& next) {
  // The list names a layer in a profile, where more would not be read.
  constexpr std::size_t kMostNames = 12;
  Value value = head;
  const Id last = value.fused.empty() ? value.node : value.fused.back();
  if (next.node != last && value.fused.size() < kMostNames) value.fused.push_back(next.node);
  return value;
}

}  // namespace convkit::detail::graph
