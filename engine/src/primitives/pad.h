#pragma once

#include "convkit/spatial.h"
#include "primitives/primitive.h"

namespace convkit::detail {

/// Pads any axes. `before` and `after` have an amount for each, and a negative amount crops. An
/// optional second input of one element takes the place of `value`, for an int64 that no double
/// holds.
struct Pad final : PrimitiveOf<Pad> {
  static constexpr char kName[] = "Pad";
  Pad(const Dims& before, const Dims& after, PadMode mode = PadMode::constant, double value = 0)
      : before(before), after(after), mode(mode), value(value) {}
  CONVKIT_PRIMITIVE_RULES;
  void eval_band(Engine& engine, const Band& band, Views inputs, Views outputs) override;
  bool reach(ReachFinder& rows) const override;
  [[nodiscard]] Saved saved(OperandSet) const override { return {}; }
  [[nodiscard]] bool takes_linear_time() const override { return true; }

  Dims before;
  Dims after;
  PadMode mode;
  double value;
};

}  // namespace convkit::detail
