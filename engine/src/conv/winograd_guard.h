// Finds the Winograd tiles whose outputs a guard must doubt.
#pragma once

#include "conv/guard.h"
#include "conv/winograd_plan.h"

namespace convkit::detail {

/// Reviews `count` Winograd tiles of one row, from `first` on. `peak` is the largest magnitude that
/// their transforms have read, or any larger one. What is doubted does not depend on which tiles
/// are reviewed together, so the results have equal bits at any thread count.
void review_tiles(const Engine& engine, Guard& guard, const WinogradPlan& plan, const View& x,
                  Extent first, Index count, double peak);

}  // namespace convkit::detail
