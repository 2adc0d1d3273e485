#include "model/call.h"

namespace convkit::detail::model {

Call::Call(Lowering& lowering, const Node& node) : lowering(lowering), b(lowering.b), node(node) {
  using Role = InputRule::Role;
  std::optional<DType> common;
  for (std::size_t place = 0; place < inputs(); ++place) {
    if (node.inputs[place] == kNone) continue;
    const Role role = node.definition->role(place);
    const bool takes_either = role == Role::passed ||
                              (role == Role::any && node.definition->behaviour == Behaviour::loops);
    if (!takes_either && item(place).is_sequence() != (role == Role::sequence)) {
      fail("input {} must {}be a sequence", {place, role == Role::sequence ? "" : "not "});
    }
    const bool has_own_type = role == Role::parameter || role == Role::statistic;
    const bool floating = role == Role::floating || has_own_type;
    if (!floating && role != Role::typed) continue;
    if (floating && !is_float(dtype(place))) {
      fail("input {} is {}, not a float", {place, dtype(place)});
    }
    if (has_own_type) continue;
    if (common && common != dtype(place)) fail("inputs are {} and {}", {*common, dtype(place)});
    common = dtype(place);
  }
}

std::vector<Value> Call::values() const {
  std::vector<Value> list(inputs());
  for (std::size_t place = 0; place < list.size(); ++place) list[place] = (*this)[place];
  return list;
}

const Item& Call::item(std::size_t place) const {
  return lowering.get(place < inputs() ? node.inputs[place] : kNone);
}

const Value& Call::operator[](std::size_t place) const { return item(place).tensor; }

Index Call::channels() const {
  if (rank() < 2) fail("input {} has no channel axis", {shape()});
  return shape()[1];
}

const Value& Call::seed() const { return lowering.get(lowering.network.seed).tensor; }

bool Call::wants(std::size_t output) const {
  return output < node.outputs.size() && node.outputs[output] != kNone;
}

void Call::give(std::size_t output, Item value) {
  if (wants(output)) lowering.set(node.outputs[output], std::move(value));
}

Index Call::integer(const char* name, Index otherwise) const {
  const Attribute* attribute = node.attribute(name);
  return attribute != nullptr ? attribute->integers[0] : otherwise;
}

double Call::real(const char* name, double otherwise) const {
  const Attribute* attribute = node.attribute(name);
  return attribute != nullptr ? attribute->reals[0] : otherwise;
}

std::span<const std::string> Call::texts(const char* name) const {
  if (const Attribute* attribute = node.attribute(name)) return attribute->texts;
  return {};
}

Value Call::tensor(const char* name) const {
  return has(name) ? lowering.network.weights[static_cast<std::size_t>(integer(name))].tensor
                   : Value();
}

std::size_t Call::axis(Index otherwise) const {
  return resolve_axis(integer("axis", otherwise), rank());
}

const Attribute* Call::unless_input(const char* name, std::size_t place) const {
  const Attribute* attribute = node.attribute(name);
  if (attribute != nullptr && (*this)[place]) {
    fail(ErrorCode::bad_model, "{} is both an attribute and an input", {name});
  }
  return attribute;
}

std::vector<Index> Call::integers(const char* name, std::size_t place) const {
  if (const Attribute* attribute = unless_input(name, place)) return attribute->integers;
  return (*this)[place] ? b.integers((*this)[place]) : std::vector<Index>();
}

std::vector<double> Call::reals(const char* name, std::size_t place) const {
  if (const Attribute* attribute = unless_input(name, place)) return attribute->reals;
  return (*this)[place] ? b.reals((*this)[place]) : std::vector<double>();
}

Shape Call::listed_shape(std::size_t place) const {
  const std::vector<Index> list = b.integers((*this)[place]);
  if (list.size() > Dims::kCapacity) fail(ErrorCode::unsupported, "a shape has more than 8 axes");
  return list;
}

void expect_count(const char* name, std::size_t count, std::size_t expected) {
  if (count != expected) fail("{} has {} entries, expected {}", {name, count, expected});
}

}  // namespace convkit::detail::model
