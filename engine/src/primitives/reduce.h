// Reductions along axes.
#pragma once

#include "math/reduce.h"
#include "primitives/builder.h"

namespace convkit::detail {

/// Reduces the axes whose bits are set in `axes`.
struct Reduce final : PrimitiveOf<Reduce> {
  static constexpr char kName[] = "Reduce";
  Reduce(Reduction reduction, unsigned axes, bool keep_dims = true)
      : reduction(reduction), axes(axes), keep_dims(keep_dims) {}
  CONVKIT_PRIMITIVE_RULES;
  bool reach(ReachFinder& rows) const override;
  [[nodiscard]] Saved saved(OperandSet wanted) const override;
  [[nodiscard]] bool takes_linear_time() const override { return true; }

  Reduction reduction;
  unsigned axes;
  bool keep_dims;
  /// The result's type, where it is not the input's.
  std::optional<DType> dtype;
};

/// The int64 index of the first largest element or NaN along `axis`, or with `last`, of the last.
struct ArgMax final : PrimitiveOf<ArgMax> {
  static constexpr char kName[] = "ArgMax";
  ArgMax(Index axis, bool keep_dims, bool last = false, bool smallest = false)
      : axis(axis), keep_dims(keep_dims), last(last), smallest(smallest) {}
  CONVKIT_PRIMITIVE_RULES;
  bool reach(ReachFinder& rows) const override;
  [[nodiscard]] Saved saved(OperandSet) const override { return {}; }
  [[nodiscard]] bool takes_linear_time() const override { return true; }

  Index axis;
  bool keep_dims;
  bool last;
  /// Looks for the smallest element instead.
  bool smallest;
};

/// The running sum along `axis`, as `cumulative_sum` describes it.
struct CumSum final : PrimitiveOf<CumSum> {
  static constexpr char kName[] = "CumSum";
  CumSum(Index axis, bool exclusive, bool reverse)
      : axis(axis), exclusive(exclusive), reverse(reverse) {}
  CONVKIT_PRIMITIVE_RULES;
  bool reach(ReachFinder& rows) const override;
  [[nodiscard]] Saved saved(OperandSet) const override { return {}; }
  [[nodiscard]] OperandSet in_place() const override { return 1; }
  [[nodiscard]] bool takes_linear_time() const override { return true; }

  Index axis;
  bool exclusive;
  bool reverse;
};

/// `log(sum(exp(x)))` of floats, over the axes whose bits are set. They keep size 1.
Value log_sum_exp(Builder& b, const Value& x, unsigned axes);

/// `shape` with size 1 on the axes whose bits are set.
Shape with_unit_axes(Shape shape, unsigned axes);

/// Fails if `axis` of `shape` is empty, for an operator that picks an element along it.
void check_not_empty(const Shape& shape, std::size_t axis);

}  // namespace convkit::detail
