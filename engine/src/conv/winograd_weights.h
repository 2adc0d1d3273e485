// A filter's weights, transformed to Winograd's points and packed for the matrix product.
#pragma once

#include "conv/winograd_plan.h"
#include "core/buffer.h"

namespace convkit::detail {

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
