// What a primitive's `vjp` works with.
#pragma once

#include "primitives/builder.h"

namespace convkit::detail {

/// One application of a primitive, on the way back from a result to the parameters.
class Backward {
 public:
  explicit Backward(Builder& builder) : b(builder) {}
  Backward(const Backward&) = delete;
  Backward& operator=(const Backward&) = delete;

  /// The number of inputs, those that were left out included.
  [[nodiscard]] virtual std::size_t inputs() const = 0;
  /// The shape and type of an input, whether it was saved or not; null if it was left out.
  [[nodiscard]] virtual const Type* type(std::size_t index) const = 0;
  [[nodiscard]] const Shape& shape(std::size_t index = 0) const { return type(index)->shape; }
  [[nodiscard]] DType dtype(std::size_t index = 0) const { return type(index)->dtype; }
  /// Whether that input depends on a parameter. The others need no gradient.
  [[nodiscard]] virtual bool wants(std::size_t index) const = 0;

  /// An operand that `Primitive::saved` has named, or `Value{}` for one that was left out. It is an
  /// error if it has been overwritten since.
  [[nodiscard]] virtual const Value& input(std::size_t index) const = 0;
  [[nodiscard]] virtual const Value& output(std::size_t index = 0) const = 0;

  /// The gradient of an output, in its shape and type and with any strides. Of several outputs,
  /// some may have none.
  [[nodiscard]] virtual const Value& grad(std::size_t index = 0) const = 0;
  /// Adds to the gradient of an input, if that is wanted. `gradient` has the input's shape and
  /// type.
  virtual void give(std::size_t index, Value gradient) = 0;
  /// Adds to one slice of the gradient of the first input.
  virtual void give_slice(const Slice& slice, Value gradient) = 0;
  /// Fails because the primitive has no gradient, or with `argument`, none for that argument.
  [[noreturn]] virtual void refuse(const char* argument = nullptr) const = 0;

  /// Computes at once on a tape, and appends nodes in a graph.
  Builder& b;

 protected:
  ~Backward() = default;
};

}  // namespace convkit::detail
