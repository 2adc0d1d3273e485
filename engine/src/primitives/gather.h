// Gathers and scatters, each the gradient of the other, and TopK. Indices have any integer type,
// and a negative one counts from the end.
#pragma once

#include "math/indexing.h"
#include "primitives/primitive.h"

namespace convkit::detail {

/// Its inputs are the table and the indices. `Indexing` explains `kind` and `axis`.
struct Gather final : PrimitiveOf<Gather> {
  static constexpr char kName[] = "Gather";
  explicit Gather(std::size_t axis, Indexing::Kind kind = Indexing::Kind::slices)
      : axis(axis), kind(kind) {}
  CONVKIT_PRIMITIVE_RULES;
  [[nodiscard]] QuantizedRule quantized() const override { return QuantizedRule::selects; }
  bool reach(ReachFinder& rows) const override;
  [[nodiscard]] Saved saved(OperandSet) const override { return {operand_bit(1)}; }
  [[nodiscard]] bool takes_linear_time() const override { return true; }
  [[nodiscard]] std::shared_ptr<const Primitive> prepare(PreparedCache& cache,
                                                         Inputs inputs) const override;

  std::size_t axis;
  Indexing::Kind kind;
  /// A plan sets it where constant indices make the result a strided copy.
  std::optional<EvenIndices> even;
};

/// A copy of the first input, into which the third is combined at the indices in the second.
struct Scatter final : PrimitiveOf<Scatter> {
  static constexpr char kName[] = "Scatter";
  Scatter(std::size_t axis, Indexing::Kind kind, ScatterReduction reduction)
      : axis(axis), kind(kind), reduction(reduction) {}
  CONVKIT_PRIMITIVE_RULES;
  [[nodiscard]] Saved saved(OperandSet wanted) const override;
  [[nodiscard]] bool takes_linear_time() const override { return true; }
  [[nodiscard]] OperandSet in_place() const override { return operand_bit(0); }
  [[nodiscard]] std::shared_ptr<const Primitive> prepare(PreparedCache& cache,
                                                         Inputs inputs) const override;

  std::size_t axis;
  Indexing::Kind kind;
  ScatterReduction reduction;
  /// A plan sets it where constant indices make the update a strided copy.
  std::optional<EvenIndices> even;
};

/// The `k` largest or smallest elements along `axis` in sorted order, and their int64 indices.
struct TopK final : PrimitiveOf<TopK> {
  static constexpr char kName[] = "TopK";
  TopK(std::size_t axis, Index k, bool largest) : axis(axis), k(k), largest(largest) {}
  CONVKIT_PRIMITIVE_RULES;
  bool reach(ReachFinder& rows) const override;
  [[nodiscard]] Saved saved(OperandSet) const override { return {.outputs = operand_bit(1)}; }
  [[nodiscard]] LayoutRule layout(Views) const override { return {LayoutRule::Result::row_major}; }
  [[nodiscard]] bool takes_linear_time() const override { return true; }

  std::size_t axis;
  Index k;
  bool largest;
};

}  // namespace convkit::detail
