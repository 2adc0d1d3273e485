// Sums and extremes along the middle axis of a view, on all threads.
#pragma once

#include "core/view.h"
#include "kernels/reduce.h"

namespace convkit::detail {

class Engine;

const ReduceKernels::ForType& reduce_kernels(const Engine& engine, DType dtype);

/// Reduces `a` and `b`, which are `[outer, length, inner]` in float32 or float64 with adjacent
/// elements along `inner`. `block` supplies the operation, and centres and results for `[outer,
/// inner]`. How a long axis is split depends on the shape alone.
void reduce_middle_axis(Engine& engine, const View& a, const View& b, const ReduceBlock& block);

}  // namespace convkit::detail
