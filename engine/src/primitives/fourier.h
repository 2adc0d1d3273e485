#pragma once

#include "math/dft.h"
#include "primitives/primitive.h"

namespace convkit::detail {

class FourierTables;

/// The discrete Fourier transform of `[…, samples, parts]` into `[…, bins, parts]`, as `Dft::run`
/// describes it. An optional second input is the window, which takes no gradient.
struct Fourier final : PrimitiveOf<Fourier> {
  static constexpr char kName[] = "Fourier";
  Fourier(Index length, bool inverse, bool one_sided)
      : length(length), inverse(inverse), one_sided(one_sided) {}
  CONVKIT_PRIMITIVE_RULES;
  bool reach(ReachFinder& rows) const override;
  [[nodiscard]] Saved saved(OperandSet) const override { return {operand_bit(1)}; }
  [[nodiscard]] LayoutRule layout(Views) const override { return {LayoutRule::Result::row_major}; }
  [[nodiscard]] std::shared_ptr<const Primitive> prepare(PreparedCache& cache,
                                                         Inputs inputs) const override;

  Index length;
  bool inverse;
  /// The spectrum has only its first `length / 2 + 1` bins, and an inverse gives a real signal.
  bool one_sided;
  /// Makes it a short-time transform of `[batch, samples, parts]` into `[batch, frames, bins,
  /// parts]`. Frame `i` is the `length` samples from `i * hop` on.
  std::optional<Index> hop;
  std::shared_ptr<const FourierTables> tables;
};

}  // namespace convkit::detail
