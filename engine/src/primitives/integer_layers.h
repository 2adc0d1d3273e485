// Convolutions and pools of 8-bit tensors, with the requantisation that follows them. Only a plan
// makes these.
#pragma once

#include "conv/integer_convolution.h"
#include "primitives/conv_spec.h"
#include "primitives/pool.h"
#include "primitives/post_ops.h"
#include "primitives/quantize.h"

namespace convkit::detail {

/// The sums of an 8-bit convolution, and what becomes of them. See `Requantize` for the formulas.
struct IntegerConv final : PrimitiveOf<IntegerConv> {
  static constexpr char kName[] = "IntegerConv";
  /// The inputs. The scale and the zero point of the input are scalars, which may be computed. The
  /// four lists are constants of their own memory, with an entry for each output channel. All from
  /// `kInputScale` on are optional.
  enum : std::uint8_t {
    kInput,
    kInputZero,
    kWeight,
    kWeightZeros,
    kInputScale,
    kOffsets,
    kScales,
    kBiases,
    kTable,
    kOther,
    kPostOps
  };

  explicit IntegerConv(const ConvSpec& spec) : spec(spec) {}
  CONVKIT_RESOLVING_RULES(IntegerConv);
  void eval_band(Engine& engine, const Band& band, Views inputs, Views outputs) override;
  bool reach(ReachFinder& rows) const override;
  [[nodiscard]] LayoutRule layout(Views) const override { return geometry.images.rule(); }
  [[nodiscard]] double flops(Views inputs, const Shape& result) const override;
  [[nodiscard]] std::shared_ptr<const Primitive> prepare(PreparedCache& cache,
                                                         Inputs inputs) const override;

  ConvSpec spec;
  Requantize::Result result = Requantize::Result::floats;
  /// For floats.
  Clamp clamp;
  PostOps post_ops;
  /// Whether the second output gets the range of the first, for `QuantizeDynamically`.
  bool finds_range = false;
  /// For bytes: the two roundings, and the input `kOther`.
  Quantization first;
  Quantization second;
  Quantization other;
  /// `resolve` sets it.
  Geometry geometry;
  /// Only a prepared copy can be evaluated.
  std::shared_ptr<const IntegerConvolution> packed;
};

/// A maximum or average `pool` of the levels of `from`, quantised as `to`.
struct IntegerPool final : PrimitiveOf<IntegerPool> {
  static constexpr char kName[] = "IntegerPool";
  IntegerPool(const Pool& pool, const Quantization& from, const Quantization& to)
      : pool(pool), from(from), to(to) {}
  CONVKIT_RESOLVING_RULES(IntegerPool);
  void eval_band(Engine& engine, const Band& band, Views inputs, Views outputs) override;
  bool reach(ReachFinder& rows) const override { return pool.reach(rows); }
  [[nodiscard]] LayoutRule layout(Views inputs) const override { return pool.layout(inputs); }

  Pool pool;
  Quantization from;
  Quantization to;
};

/// The sum or the product of an 8-bit tensor and another that broadcasts to it, quantised as `to`.
/// The second is float32 unless it has a quantisation.
struct IntegerArithmetic final : PrimitiveOf<IntegerArithmetic> {
  static constexpr char kName[] = "IntegerArithmetic";
  IntegerArithmetic(ElementOp op, const Quantization& first,
                    const std::optional<Quantization>& second, const Quantization& to)
      : op(op), first(first), second(second), to(to) {}
  CONVKIT_PRIMITIVE_RULES;
  bool reach(ReachFinder& rows) const override;

  ElementOp op;
  Quantization first;
  std::optional<Quantization> second;
  Quantization to;
};

}  // namespace convkit::detail
