// Adds values to a program, checks their shapes, and folds those whose operands are constant.
#pragma once

#include <limits>

#include "core/axes.h"
#include "graph/program.h"
#include "math/reduce.h"

namespace convkit::detail::graph {

/// Thrown where a trial, which must stay quick and small, cannot go on.
struct TrialOver {};

/// A method returns its argument where there is nothing to do. Mistakes are `invalid_argument`.
class Builder {
 public:
  static constexpr Index kUnlimited = std::numeric_limits<Index>::max();
  /// The most elements that `integers` and `reals` read.
  static constexpr Index kLongestList = 1 << 20;

  /// Folding may read and write `budget` elements in all, before it throws `TrialOver`.
  Builder(const Machine& machine, Program& program, Index budget = kUnlimited)
      : machine_(machine), program_(program), budget_(budget) {}

  [[nodiscard]] const Machine& machine() const { return machine_; }
  [[nodiscard]] Program& program() const { return program_; }
  const Value& operator[](Id id) const { return program_[id]; }
  [[nodiscard]] const Shape& shape(Id id) const { return program_[id].shape; }
  [[nodiscard]] bool is_constant(Id id) const { return program_[id].kind == Kind::constant; }
  /// The node that new values come from.
  void set_node(Id node) { node_ = node; }
  void spend(Index elements);

  /// A value of `kind` that reads `x`, with the shape and type of `x`, to be completed and added.
  [[nodiscard]] Value from(Kind kind, Id x) const;
  Id add(Value value);

  Id constant(Tensor tensor);
  /// `number` in every element.
  Id filled(double number, DType dtype, const Shape& shape);
  /// A constant's elements in row-major order.
  std::vector<Index> integers(Id id);
  std::vector<double> reals(Id id);

  /// `axes` holds each axis once.
  Id permute(Id x, const Dims& axes);
  /// The elements must exist.
  Id slice(Id x, std::size_t axis, Index start, Index count, Index step = 1);
  Id broadcast(Id x, const Shape& target);
  Id reshape(Id x, const Shape& target);
  Id cast(Id x, DType dtype);
  /// `op(a, b, c)` with broadcasting. The result has the type of `a`, but for the comparisons and
  /// `where`.
  Id map(ElementOp op, Id a, Argument b = {}, Argument c = {});
  /// Over the axes whose bits are set in `axes`, which keep size 1.
  Id reduce(Reduction reduction, Id x, unsigned axes);

  /// Keeps batch normalisation and dropout as values of their own, since a run may be for training.
  bool trainable = false;

 private:
  void read(Id id, DType dtype, FunctionRef<void*(std::size_t)> make_room);

  Machine machine_;
  Program& program_;
  Index budget_;
  Id node_ = kNone;
};

}  // namespace convkit::detail::graph
