// An ONNX operator: what its nodes may hold, and how one is lowered to a program's values.
//
// The one definition serves constant folding, the plain run and the planned run. To add an
// operator, add a row to one of this folder's tables.
#pragma once

#include <span>
#include <string_view>

#include "graph/builder.h"

namespace convkit::detail::graph {

/// What an operator needs of an input.
enum class Role : char {
  any = 'x',
  /// Of the same type as the other inputs that are `typed`, `real` or `statistic`.
  typed = 't',
  /// The same, and a float.
  real = 'f',
  /// The same, and a running statistic, which training updates and does not learn.
  statistic = 'b',
  /// Its elements must be known when planning, as a shape's are.
  known = 'k',
  /// Only its shape is read.
  measured = 'm',
};

class Call;

struct OperatorDefinition {
  const char* name;
  /// A `Role` for each input, in capitals if it is optional. A last `*` repeats the one before.
  const char* inputs;
  /// `name:type`, with spaces between. The types are `i` an integer, `f` a float, `I` and `F` lists
  /// of those, `A` an integer for each of up to 3 axes, `t` a tensor, `T` an element type, `b` 0 or
  /// 1, `0` and `1` that number alone, and `x|y` a choice, read as its place. `!` marks a required
  /// one.
  const char* attributes;
  /// Returns the first output.
  Id (*lower)(Call& call);
  /// Tells apart the operators that share `lower`.
  std::uint8_t variant = 0;
  /// How many a node may have; 0 for any number.
  std::uint8_t outputs = 1;

  [[nodiscard]] Role role(std::size_t place) const;
};

template <class Enum>
constexpr std::uint8_t variant(Enum value) {
  return static_cast<std::uint8_t>(value);
}

std::span<const OperatorDefinition> window_operators();
std::span<const OperatorDefinition> spatial_operators();
std::span<const OperatorDefinition> arithmetic_operators();
std::span<const OperatorDefinition> axis_operators();
std::span<const OperatorDefinition> shape_operators();

/// Null for an operator that convkit lacks.
const OperatorDefinition* find_operator(std::string_view name);

/// Holds a node against its definition, and resolves its choices and types to numbers.
void check_node(Node& node, Refusals& refusals);

/// One node while it is lowered.
class Call {
 public:
  /// `values` holds the value of each of the file's names. Checks the types of the inputs.
  Call(Builder& builder, const File& file, const Node& node, std::vector<Id>& values);

  [[nodiscard]] std::size_t inputs() const { return node.inputs.size(); }
  /// `kNone` for one that is left out.
  Id operator[](std::size_t place) const;
  [[nodiscard]] const Shape& shape(std::size_t place = 0) const { return b.shape((*this)[place]); }
  [[nodiscard]] DType dtype(std::size_t place = 0) const { return b[(*this)[place]].dtype; }
  [[nodiscard]] std::size_t rank() const { return shape().size(); }
  /// The size of the first input's second axis, which must exist.
  [[nodiscard]] Index channels() const;
  template <class Enum>
  [[nodiscard]] Enum variant() const {
    return static_cast<Enum>(node.definition->variant);
  }

  /// Whether the node has that output.
  [[nodiscard]] bool wants(std::size_t output) const;
  void give(std::size_t output, Id value);

  [[nodiscard]] Index integer(const char* name, Index otherwise = 0) const;
  [[nodiscard]] double real(const char* name, double otherwise) const;
  /// The attribute "axis", resolved for the first input.
  [[nodiscard]] std::size_t axis(Index otherwise) const;
  /// A list from the attribute `name` or, as newer opsets have it, from the input at `place`. It is
  /// empty if there is neither.
  [[nodiscard]] std::vector<Index> integers(const char* name, std::size_t place = kNone) const;
  [[nodiscard]] std::vector<double> reals(const char* name, std::size_t place) const;

  Builder& b;
  const File& file;
  const Node& node;

 private:
  [[nodiscard]] const Attribute* unless_input(const char* name, std::size_t place) const;

  std::vector<Id>& values_;
};

/// Fails unless the list `name`, which has `count` entries, has `expected`.
void expect_count(const char* name, std::size_t count, std::size_t expected);

}  // namespace convkit::detail::graph
