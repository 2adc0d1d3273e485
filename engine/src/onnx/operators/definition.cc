// Finds an operator, and holds a node against its definition.
#include "onnx/operators/definition.h"

#include <algorithm>

#include "window/window.h"

namespace convkit::detail::onnx {
namespace {

[[noreturn]] void fail_node(const Node& node, const char* pattern, const Args& args) {
  fail(ErrorCode::bad_model, "node '{}' ({}) {}",
       {printable(node.origin.name), node.definition->name, format(pattern, args)});
}

Attribute::Type stored_type(AttributeRule::Kind kind) {
  using Type = Attribute::Type;
  switch (kind) {
    case AttributeRule::Kind::integer:
    case AttributeRule::Kind::flag:
    case AttributeRule::Kind::fixed:
    case AttributeRule::Kind::element_type:
      return Type::integer;
    case AttributeRule::Kind::real:
      return Type::real;
    case AttributeRule::Kind::text:
    case AttributeRule::Kind::choice:
      return Type::text;
    case AttributeRule::Kind::tensor:
      return Type::tensor;
    case AttributeRule::Kind::graph:
      return Type::graph;
    case AttributeRule::Kind::integers:
    case AttributeRule::Kind::per_axis:
      return Type::integers;
    case AttributeRule::Kind::reals:
      return Type::reals;
    case AttributeRule::Kind::texts:
      break;
  }
  return Type::texts;
}

/// -1 if `word` is not among `choices`.
Index place_among(std::string_view choices, std::string_view word) {
  for (Index place = 0; !choices.empty(); ++place) {
    const std::size_t end = std::min(choices.find('|'), choices.size());
    if (choices.substr(0, end) == word) return place;
    choices.remove_prefix(std::min(end + 1, choices.size()));
  }
  return -1;
}

void check_attribute(const File& file, const Node& node, Attribute& attribute,
                     const AttributeRule& rule, Refusals& refusals) {
  const auto refuse = [&](const Args& value) {
    refusals.add(
        format("{} with {} = {}", {node.definition->name, attribute.name, format("{}", value)}));
  };
  const bool is_message =
      rule.kind == AttributeRule::Kind::tensor || rule.kind == AttributeRule::Kind::graph;
  if (attribute.type != stored_type(rule.kind) || (is_message && attribute.integers.size() != 1)) {
    fail_node(node, "has an attribute {} of the wrong type", {attribute.name});
  }
  std::vector<Index>& integers = attribute.integers;
  if (rule.kind == AttributeRule::Kind::choice) {
    integers = {place_among(rule.choices, attribute.texts[0])};
    if (attribute.texts[0].empty()) {
      attribute.name.clear();
    } else if (integers[0] < 0) {
      refuse(printable(attribute.texts[0]));
    }
  }
  if (rule.kind == AttributeRule::Kind::per_axis && integers.size() > kAxes) {
    refusals.add(format("{} over more than 3 axes", {node.definition->name}));
  }
  if (rule.kind == AttributeRule::Kind::flag) integers[0] = integers[0] != 0 ? 1 : 0;
  if (rule.kind == AttributeRule::Kind::fixed && integers[0] != rule.only) refuse(integers[0]);
  if (rule.kind == AttributeRule::Kind::tensor) {
    refusals.add(file.stored_weights[static_cast<std::size_t>(integers[0])]);
  }
  if (rule.kind == AttributeRule::Kind::element_type) {
    std::string refusal;
    integers[0] = static_cast<Index>(type_of(integers[0], refusal).value_or(DType{}));
    refusals.add(refusal);
  }
}

void check_attributes(const File& file, Node& node, Refusals& refusals) {
  const std::initializer_list<AttributeRule>& rules = node.definition->attributes;
  for (Attribute& attribute : node.attributes) {
    const auto* rule = std::ranges::find_if(
        rules, [&](const AttributeRule& each) { return attribute.name == each.name; });
    if (rule == rules.end()) {
      refusals.add(
          format("the attribute {} of {}", {printable(attribute.name), node.definition->name}));
    } else if (node.attribute(rule->name) != &attribute) {
      fail_node(node, "has the attribute {} twice", {rule->name});
    } else {
      check_attribute(file, node, attribute, *rule, refusals);
    }
  }
  for (const AttributeRule& rule : rules) {
    if (rule.is_required && node.attribute(rule.name) == nullptr) {
      fail_node(node, "lacks the attribute {}", {rule.name});
    }
  }
}

}  // namespace

const OperatorDefinition* find_operator(std::string_view name) {
  for (const auto table :
       {window_operators, arithmetic_operators, shape_operators, spatial_operators,
        normalization_operators, matrix_operators, axis_operators, indexing_operators,
        quantized_operators, recurrent_operators, detection_operators, signal_operators,
        control_flow_operators, sequence_operators, random_operators, microsoft_operators,
        attention_operators}) {
    for (const OperatorDefinition& definition : table()) {
      if (name == definition.name) return &definition;
    }
  }
  return nullptr;
}

void check_node(const File& file, Node& node, Refusals& refusals) {
  const OperatorDefinition& definition = *node.definition;
  // A loop's last input repeats any number of times, also none.
  const std::size_t listed =
      definition.inputs.size() - (definition.behaviour == Behaviour::loops ? 1 : 0);
  for (std::size_t place = 0; place < std::max(listed, node.inputs.size()); ++place) {
    const bool given = place < node.inputs.size() && node.inputs[place] != kNone;
    const InputRule* rule = definition.input(place);
    if (given && rule == nullptr) fail_node(node, "has {} inputs, too many", {node.inputs.size()});
    if (!given && rule != nullptr && rule->count != InputRule::Count::optional) {
      fail_node(node, "lacks input {}, {}", {place, rule->name});
    }
  }
  if (definition.outputs != kAnyNumber) {
    while (node.outputs.back() == kNone) node.outputs.pop_back();
    if (node.outputs.size() > definition.outputs) {
      refusals.add(format("{} with {} outputs", {definition.name, node.outputs.size()}));
    }
  }
  check_attributes(file, node, refusals);
}

}  // namespace convkit::detail::onnx
