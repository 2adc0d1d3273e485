// A filter's weights, transformed to Winograd's points and packed for the matrix product.
#pragma once

#include "conv/winograd_plan.h"
#include "core/engine.h"

namespace convkit::detail {

/// The matrix of the weight transform, of shape `[points, taps]`.
class TapMatrix {
 public:
  TapMatrix(Engine& engine, const WinogradPlan& plan, DType type);

  [[nodiscard]] const std::byte* data() const { return memory_.data(); }

 private:
  Index count_;
  Temporary memory_;
};

class WinogradWeights {
 public:
  WinogradWeights(Engine& engine, const Filter& filter, const WinogradPlan& plan);

  [[nodiscard]] Index bytes() const { return memory_.size(); }

  /// `view` holds the weights of the first point, as
  /// `[groups, phases, panels, pieces * inputs, width]`. Those of each further point lie
  /// `point_step` elements later.
  View view;
  Index point_step;

 private:
  Buffer memory_;
};

}  // namespace convkit::detail
