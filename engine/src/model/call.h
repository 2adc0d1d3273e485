// What a lowering function reads of its node.
#pragma once

#include "model/lowering.h"
#include "model/operator.h"

namespace convkit::detail::model {

/// One node while it is lowered.
class Call {
 public:
  /// Checks the types of the inputs.
  Call(Lowering& lowering, const Node& node);

  [[nodiscard]] std::size_t inputs() const { return node.inputs.size(); }
  /// `Value{}` for one that is left out.
  const Value& operator[](std::size_t place) const;
  /// All of them.
  [[nodiscard]] std::vector<Value> values() const;
  /// An input that may be a sequence.
  [[nodiscard]] const Item& item(std::size_t place) const;
  [[nodiscard]] const Shape& shape(std::size_t place = 0) const { return (*this)[place].shape(); }
  [[nodiscard]] DType dtype(std::size_t place = 0) const { return (*this)[place].dtype(); }
  [[nodiscard]] std::size_t rank() const { return shape().size(); }
  /// The size of the first input's second axis, which must exist.
  [[nodiscard]] Index channels() const;
  [[nodiscard]] Index version() const { return node.version; }
  /// An int64 scalar that differs from run to run.
  [[nodiscard]] const Value& seed() const;

  /// Whether the node has that output.
  [[nodiscard]] bool wants(std::size_t output) const;
  void give(std::size_t output, Item value);

  [[nodiscard]] bool has(const char* name) const { return node.attribute(name) != nullptr; }
  /// Also for a flag, a choice or an element type.
  [[nodiscard]] Index integer(const char* name, Index otherwise = 0) const;
  [[nodiscard]] double real(const char* name, double otherwise) const;
  /// The texts of an attribute, or none. A `text` attribute has one.
  [[nodiscard]] std::span<const std::string> texts(const char* name) const;
  /// `Value{}` if the node lacks it.
  [[nodiscard]] Value tensor(const char* name) const;
  /// The attribute "axis", resolved for the first input.
  [[nodiscard]] std::size_t axis(Index otherwise) const;
  /// A list from the attribute `name` or, as newer versions have it, from the input at `place`. It
  /// is empty if there is neither.
  [[nodiscard]] std::vector<Index> integers(const char* name, std::size_t place = kNone) const;
  [[nodiscard]] std::vector<double> reals(const char* name, std::size_t place = kNone) const;
  /// The input at `place`, a list of sizes, as a shape.
  [[nodiscard]] Shape listed_shape(std::size_t place) const;

  /// For an operator with bodies: hands over what decides which of them run.
  void start(std::unique_ptr<ControlFlow> flow) { control_flow = std::move(flow); }

  Lowering& lowering;
  Builder& b;
  const Node& node;
  std::unique_ptr<ControlFlow> control_flow;

 private:
  [[nodiscard]] const Attribute* unless_input(const char* name, std::size_t place) const;
};

/// Fails unless the list `name`, which has `count` entries, has `expected`.
void expect_count(const char* name, std::size_t count, std::size_t expected);

}  // namespace convkit::detail::model
