// Constant weights that a file stores as integers. They stay integers for as long as they can.
#pragma once

#include <mutex>

#include "primitives/quantize.h"

namespace convkit::detail {

class CompactMatrix;

/// Dequantises a weight of 8 bits or fewer to float32. Its inputs are those of `Dequantize`. No
/// builder folds it while it appends nodes, so that a product can take the integers themselves.
struct DequantizeWeight final : PrimitiveOf<DequantizeWeight> {
  static constexpr char kName[] = "DequantizeWeight";
  explicit DequantizeWeight(const Shape& shape) : shape(shape) {}
  CONVKIT_PRIMITIVE_RULES;

  /// The integers, one for each element.
  [[nodiscard]] Value levels(Builder& b, const Value& stored) const;
  /// Those, with a scale and a zero point that broadcast to them.
  [[nodiscard]] Quantized spread(Builder& b, Inputs inputs) const;
  /// The result for constant inputs. It is computed once for all the copies of this primitive.
  [[nodiscard]] Tensor floats(Engine& engine, Inputs inputs) const;

  Shape shape;
  /// With fewer than 8, each row of a matrix is packed into bytes.
  Index bits = 8;
  /// Unless it is 0, a scale or zero point with axes has one entry for each block of so many
  /// elements along `axis`.
  Index block = 0;
  std::size_t axis = 0;

 private:
  struct Result {
    std::mutex mutex;
    Tensor floats;
  };
  std::shared_ptr<Result> result_ = std::make_shared<Result>();
};

/// One application of that primitive to constants.
struct QuantizedWeight {
  [[nodiscard]] Values inputs() const { return {parts.x, parts.scale, parts.zero_point}; }

  DequantizeWeight primitive;
  Quantized parts;
};

/// The product of float32 rows with a quantised matrix, or with its transpose. The inputs are the
/// rows and then those of `weight`, whose blocks must run along the summed axis.
struct CompactProduct final : PrimitiveOf<CompactProduct> {
  static constexpr char kName[] = "CompactProduct";
  CompactProduct(DequantizeWeight weight, bool transposes)
      : weight(std::move(weight)), transposes(transposes) {}
  CONVKIT_PRIMITIVE_RULES;
  bool reach(ReachFinder& rows) const override;
  [[nodiscard]] Saved saved(OperandSet) const override { return {.inputs = ~OperandSet{1}}; }
  [[nodiscard]] LayoutRule layout(Views) const override { return {LayoutRule::Result::row_major}; }
  [[nodiscard]] double flops(Views inputs, const Shape& result) const override;
  [[nodiscard]] std::shared_ptr<const Primitive> prepare(PreparedCache& cache,
                                                         Inputs inputs) const override;

  DequantizeWeight weight;
  bool transposes;
  /// Only a prepared copy can be evaluated.
  std::shared_ptr<const CompactMatrix> packed;
};

/// The `bits`-bit numbers in each row of the uint8 `bytes`, lowest bits first, as `[rows, count]`.
Value unpacked(Builder& b, const Value& bytes, Index rows, Index count, Index bits);
/// A scale or a zero point for each block of `size` elements along `axis`, as one for each element
/// of `shape`.
Value spread_blocks(Builder& b, const Value& blocks, const Shape& shape, std::size_t axis,
                    Index size);

}  // namespace convkit::detail
