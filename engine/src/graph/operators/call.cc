// What a lowering function reads of its node.
#include "core/fail.h"
#include "graph/operators/definition.h"

namespace convkit::detail::graph {

Call::Call(Builder& builder, const File& file, const Node& node, std::vector<Id>& values)
    : b(builder), file(file), node(node), values_(values) {
  std::optional<DType> common;
  for (std::size_t place = 0; place < inputs(); ++place) {
    const Role role = node.definition->role(place);
    const bool real = role == Role::real || role == Role::statistic;
    if ((*this)[place] == kNone || (!real && role != Role::typed)) continue;
    if (real && !is_float(dtype(place))) fail("input {} is {}, not a float", {place, dtype(place)});
    if (common && common != dtype(place)) fail("inputs are {} and {}", {*common, dtype(place)});
    common = dtype(place);
  }
}

Id Call::operator[](std::size_t place) const {
  return place < inputs() && node.inputs[place] != kNone ? values_[node.inputs[place]] : kNone;
}

Index Call::channels() const {
  if (rank() < 2) fail("input {} has no channel axis", {shape()});
  return shape()[1];
}

bool Call::wants(std::size_t output) const {
  return output < node.outputs.size() && node.outputs[output] != kNone;
}

void Call::give(std::size_t output, Id value) {
  if (wants(output)) values_[node.outputs[output]] = value;
}

Index Call::integer(const char* name, Index otherwise) const {
  const Attribute* attribute = node.attribute(name);
  return attribute != nullptr ? attribute->integers[0] : otherwise;
}

double Call::real(const char* name, double otherwise) const {
  const Attribute* attribute = node.attribute(name);
  return attribute != nullptr ? attribute->reals[0] : otherwise;
}

std::size_t Call::axis(Index otherwise) const {
  return resolve_axis(integer("axis", otherwise), rank());
}

const Attribute* Call::unless_input(const char* name, std::size_t place) const {
  const Attribute* attribute = node.attribute(name);
  if (attribute != nullptr && (*this)[place] != kNone) {
    fail(ErrorCode::bad_model, "{} is both an attribute and an input", {name});
  }
  return attribute;
}

std::vector<Index> Call::integers(const char* name, std::size_t place) const {
  if (const Attribute* attribute = unless_input(name, place)) return attribute->integers;
  return (*this)[place] != kNone ? b.integers((*this)[place]) : std::vector<Index>();
}

std::vector<double> Call::reals(const char* name, std::size_t place) const {
  if (const Attribute* attribute = unless_input(name, place)) return attribute->reals;
  return (*this)[place] != kNone ? b.reals((*this)[place]) : std::vector<double>();
}

void expect_count(const char* name, std::size_t count, std::size_t expected) {
  if (count != expected) fail("{} has {} entries, expected {}", {name, count, expected});
}

}  // namespace convkit::detail::graph
