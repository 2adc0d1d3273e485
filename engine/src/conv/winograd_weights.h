// A filter's weights, transformed to Winograd's points and packed for the matrix product.
#pragma once

#include "conv/winograd_plan.h"
#include "core/engine.h"

namespace convkit::detail {

/// The weight of each tap of a piece in each point, `[points, taps]`.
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

  /// The first point, `[groups, phases, panels, pieces * inputs, width]`, and the elements to the
  /// next.
  View view;
  Index point_step;

 private:
  Buffer memory_;
};

}  // namespace convkit::detail
