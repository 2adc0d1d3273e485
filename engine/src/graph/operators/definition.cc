// Finds an operator, and holds a node against its definition.
#include "graph/operators/definition.h"

#include <algorithm>

#include "core/fail.h"

namespace convkit::detail::graph {
namespace {

/// Takes the text up to `separator` off the front of `list`.
std::string_view take(std::string_view& list, char separator) {
  const std::size_t end = std::min(list.find(separator), list.size());
  const std::string_view first = list.substr(0, end);
  list.remove_prefix(std::min(end + 1, list.size()));
  return first;
}

[[noreturn]] void fail_node(const Node& node, const char* pattern, Args args) {
  fail(ErrorCode::bad_model, "node '{}' ({}) {}",
       {printable(node.name), node.definition->name, format(pattern, args)});
}

Attribute::Type stored_type(std::string_view type) {
  using Type = Attribute::Type;
  if (type.size() > 1) return Type::text;
  if (type == "I" || type == "A") return Type::integers;
  if (type == "F") return Type::reals;
  if (type == "t") return Type::tensor;
  return type == "f" ? Type::real : Type::integer;
}

void check_attribute(const Node& node, Attribute& attribute, std::string_view type,
                     Refusals& refusals) {
  const auto refuse = [&](Arg value) {
    refusals.add(format("{} with {} = {}", {node.definition->name, attribute.name, value}));
  };
  if (attribute.type != stored_type(type) || (type == "t" && attribute.integers.size() != 1)) {
    fail_node(node, "has an attribute {} of the wrong type", {attribute.name});
  }
  if (attribute.type == Attribute::Type::text) {
    for (Index place = 0; !type.empty(); ++place) {
      if (take(type, '|') == attribute.text) attribute.integers.push_back(place);
    }
    if (attribute.integers.empty()) refuse(printable(attribute.text));
  } else if (type == "A" && attribute.integers.size() > kAxes) {
    refusals.add(format("{} over more than 3 axes", {node.definition->name}));
  } else if (attribute.type == Attribute::Type::integer) {
    Index& value = attribute.integers[0];
    if (type == "T") value = static_cast<Index>(type_of(value, refusals).value_or(DType{}));
    const bool allowed = (value == 0 && type != "1") || (value == 1 && type != "0");
    if (!allowed && type != "i" && type != "T") refuse(value);
  }
}

void check_attributes(Node& node, Refusals& refusals) {
  const auto each_rule = [&](FunctionRef<void(std::string_view, std::string_view, bool)> visit) {
    for (std::string_view rules = node.definition->attributes; !rules.empty();) {
      std::string_view rule = take(rules, ' ');
      const bool required = rule.ends_with('!');
      const std::string_view name = take(rule, ':');
      visit(name, take(rule, '!'), required);
    }
  };
  for (Attribute& attribute : node.attributes) {
    bool known = false;
    each_rule([&](std::string_view name, std::string_view type, bool) {
      if (name != attribute.name) return;
      known = true;
      if (node.attribute(name) != &attribute) fail_node(node, "has the attribute {} twice", {name});
      check_attribute(node, attribute, type, refusals);
    });
    if (known) continue;
    refusals.add(
        format("the attribute {} of {}", {printable(attribute.name), node.definition->name}));
  }
  each_rule([&](std::string_view name, std::string_view, bool required) {
    if (required && node.attribute(name) == nullptr) {
      fail_node(node, "lacks the attribute {}", {name});
    }
  });
}

/// The letter for the input at `place`, or 0 if there can be none.
char input_letter(std::string_view inputs, std::size_t place) {
  if (inputs.ends_with('*')) return inputs[std::min(place, inputs.size() - 2)];
  return place < inputs.size() ? inputs[place] : '\0';
}

}  // namespace

Role OperatorDefinition::role(std::size_t place) const {
  return static_cast<Role>(input_letter(inputs, place) | ('a' - 'A'));
}

const OperatorDefinition* find_operator(std::string_view name) {
  for (const auto table : {window_operators(), spatial_operators(), arithmetic_operators(),
                           axis_operators(), shape_operators()}) {
    for (const OperatorDefinition& definition : table) {
      if (name == definition.name) return &definition;
    }
  }
  return nullptr;
}

void check_node(Node& node, Refusals& refusals) {
  const OperatorDefinition& definition = *node.definition;
  const std::string_view letters = definition.inputs;
  const std::size_t listed = std::min(letters.size(), letters.find('*'));
  for (std::size_t place = 0; place < std::max(listed, node.inputs.size()); ++place) {
    const bool given = place < node.inputs.size() && node.inputs[place] != kNone;
    const char letter = input_letter(letters, place);
    if (given && letter == 0) fail_node(node, "has {} inputs, too many", {node.inputs.size()});
    if (!given && letter >= 'a') fail_node(node, "lacks input {}", {place});
  }
  while (!node.outputs.empty() && node.outputs.back() == kNone) node.outputs.pop_back();
  if (node.outputs.empty()) fail_node(node, "has no output", {});
  if (definition.outputs != 0 && node.outputs.size() > definition.outputs) {
    refusals.add(format("{} with {} outputs", {definition.name, node.outputs.size()}));
  }
  check_attributes(node, refusals);
}

}  // namespace convkit::detail::graph
