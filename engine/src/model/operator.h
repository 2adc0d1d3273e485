// An operator: what its nodes may hold, and how one is lowered to primitives.
#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "model/network.h"
#include "primitives/quantized_weight.h"

namespace convkit::detail::model {

class Call;
class ControlFlow;

/// What an operator needs of an input.
struct InputRule {
  enum class Role : std::uint8_t {
    any,
    typed,
    floating,
    parameter,
    statistic,
    known,
    measured,
    sequence,
    passed
  };
  /// What a constant in this place is to training.
  enum class Use : std::uint8_t { data, weight, setting, scale, rounded };
  enum class Count : std::uint8_t { one, optional, repeated };

  /// For messages.
  const char* name;
  Role role;
  Count count = Count::one;
  Use use = Use::data;
};

namespace in {

/// A tensor of any type.
constexpr InputRule any(const char* name) { return {name, InputRule::Role::any}; }
/// It has the same type as the node's other inputs that are `typed` or `floating`.
constexpr InputRule typed(const char* name) { return {name, InputRule::Role::typed}; }
/// The same, and that is a float type.
constexpr InputRule floating(const char* name) { return {name, InputRule::Role::floating}; }
/// It is a layer's parameter, of any float type.
constexpr InputRule parameter(const char* name) { return {name, InputRule::Role::parameter}; }
/// It is a running statistic of any float type, which training updates and does not learn.
constexpr InputRule statistic(const char* name) { return {name, InputRule::Role::statistic}; }
/// The lowering reads its elements, as it does those of a shape. Where they depend on the model's
/// inputs, the graph is cut before the node, and what follows is planned for each of their values.
constexpr InputRule known(const char* name) { return {name, InputRule::Role::known}; }
/// Only its shape and type are read.
constexpr InputRule measured(const char* name) { return {name, InputRule::Role::measured}; }
constexpr InputRule sequence(const char* name) { return {name, InputRule::Role::sequence}; }
/// A tensor or a sequence, which the node hands on as it is.
constexpr InputRule passed(const char* name) { return {name, InputRule::Role::passed}; }

/// A layer's weight, which training learns even if it is a single number.
constexpr InputRule weight(InputRule rule) {
  return {rule.name, rule.role, rule.count, InputRule::Use::weight};
}
/// A bound, an exponent or a threshold, which training leaves alone.
constexpr InputRule setting(InputRule rule) {
  return {rule.name, rule.role, rule.count, InputRule::Use::setting};
}
/// A quantised tensor's scale, which training leaves alone too.
constexpr InputRule scale(InputRule rule) {
  return {rule.name, rule.role, rule.count, InputRule::Use::scale};
}
/// It is quantised, so no gradient passes back to it.
constexpr InputRule rounded(InputRule rule) {
  return {rule.name, rule.role, rule.count, InputRule::Use::rounded};
}
constexpr InputRule optional(InputRule rule) {
  return {rule.name, rule.role, InputRule::Count::optional, rule.use};
}
/// For the last input: one or more.
constexpr InputRule repeated(InputRule rule) {
  return {rule.name, rule.role, InputRule::Count::repeated, rule.use};
}

}  // namespace in

/// What an operator accepts as an attribute. A node with any other attribute is refused.
struct AttributeRule {
  enum class Kind : std::uint8_t {
    integer,
    flag,
    fixed,
    element_type,
    real,
    text,
    choice,
    tensor,
    graph,
    integers,
    per_axis,
    reals,
    texts,
  };

  const char* name;
  Kind kind;
  bool is_required = false;
  std::int8_t only = 0;
  const char* choices = nullptr;
};

namespace attr {

using Kind = AttributeRule::Kind;

constexpr AttributeRule integer(const char* name) { return {name, Kind::integer}; }
/// An integer that means false or true. It is read as 0 or 1.
constexpr AttributeRule flag(const char* name) { return {name, Kind::flag}; }
/// An integer of which convkit supports one `value`.
constexpr AttributeRule only(const char* name, std::int8_t value) {
  return {name, Kind::fixed, false, value};
}
/// A format's number for a type. It is read as a `DType`.
constexpr AttributeRule element_type(const char* name) { return {name, Kind::element_type}; }
constexpr AttributeRule real(const char* name) { return {name, Kind::real}; }
constexpr AttributeRule text(const char* name) { return {name, Kind::text}; }
/// One of the words in `choices`, which have `|` between them. It is read as its place in that
/// list, and an empty text counts as left out.
constexpr AttributeRule choice(const char* name, const char* choices) {
  return {name, Kind::choice, false, 0, choices};
}
constexpr AttributeRule tensor(const char* name) { return {name, Kind::tensor}; }
constexpr AttributeRule graph(const char* name) { return {name, Kind::graph, true}; }
constexpr AttributeRule integers(const char* name) { return {name, Kind::integers}; }
/// An integer for each of up to 3 spatial axes.
constexpr AttributeRule per_axis(const char* name) { return {name, Kind::per_axis}; }
constexpr AttributeRule reals(const char* name) { return {name, Kind::reals}; }
constexpr AttributeRule texts(const char* name) { return {name, Kind::texts}; }

constexpr AttributeRule required(AttributeRule rule) {
  rule.is_required = true;
  return rule;
}

}  // namespace attr

/// How an operator takes part in a plan.
enum class Behaviour : std::uint8_t {
  /// Its outputs follow from its inputs, and their shapes from what is known when planning.
  ordinary,
  /// The sizes of its outputs depend on the elements of its inputs. It runs between two plans, and
  /// its lowering may read any input with `Builder::elements`.
  sizes_from_data,
  /// It reads `Call::seed`.
  random,
  /// It takes or gives a sequence.
  sequences,
  /// It runs one of its bodies, or it runs its body many times. Its lowering calls `Call::start`.
  branches,
  loops,
};

inline constexpr std::uint8_t kAnyNumber = 0;

struct OperatorDefinition {
  /// With its domain in front, unless that is the standard one.
  const char* name;
  /// Returns the first output, and gives any others to `Call::give`.
  Value (*lower)(Call& call);
  std::initializer_list<InputRule> inputs;
  std::initializer_list<AttributeRule> attributes = {};
  /// The most that a node may have, or `kAnyNumber`.
  std::uint8_t outputs = 1;
  Behaviour behaviour = Behaviour::ordinary;
  /// For a node of constants: its result as a quantised weight, if it is one. It is then not
  /// lowered.
  std::optional<QuantizedWeight> (*keeps_integers)(Call& call) = nullptr;

  /// The rule for the input at `place`, or null if there can be none.
  [[nodiscard]] const InputRule* input(std::size_t place) const;
  [[nodiscard]] InputRule::Role role(std::size_t place) const;
};

}  // namespace convkit::detail::model
