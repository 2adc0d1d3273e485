// Reductions and softmax along the axes of views.
#pragma once

#include <cstdint>

#include "core/view.h"

namespace convkit::detail {

class Engine;

enum class Reduction : std::uint8_t { sum, mean, max, min, l2 };

/// `y` has the shape of `x`, with size 1 on the axes to reduce; any types. Over no elements it
/// gives 0, NaN, the type's lowest value or -infinity, its highest or infinity, and 0.
void reduce(Engine& engine, Reduction reduction, const View& y, const View& x);

/// The index of the first largest element or NaN along `axis`, or with `last`, of the last. `y` has
/// the shape of `x` with size 1 there, and any integer type. The axis is not empty.
void arg_max(Engine& engine, const View& y, const View& x, std::size_t axis, bool last);

/// Softmax, or with `log` its logarithm, along `axis`. `y` may be the very view that `x` is.
void softmax_along(Engine& engine, const View& y, const View& x, std::size_t axis, bool log);

}  // namespace convkit::detail
