// Sums and extremes along the middle axis of a view, on all threads.
#pragma once

#include "core/view.h"
#include "kernels/fold.h"

namespace convkit::detail {

class Engine;

const FoldKernels::ForType& fold_kernels(const Engine& engine, DType dtype);

/// Folds `a` and `b`, which are `[outer, length, inner]` in float32 or float64 with adjacent
/// elements along `inner`. `block` supplies the fold, and centres and totals for `[outer, inner]`.
/// How a long axis is split depends on the shape alone.
void fold_middle(Engine& engine, const View& a, const View& b, const FoldBlock& block);

}  // namespace convkit::detail
