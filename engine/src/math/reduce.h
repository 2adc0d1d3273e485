// Reductions and softmax along the axes of views.
#pragma once

#include <cstdint>

#include "core/view.h"

namespace convkit::detail {

class Engine;

enum class Reduction : std::uint8_t { sum, mean, max, min, l2, product };

/// `y` has the shape of `x`, with size 1 on the axes to reduce, and both may have any type. Where
/// neither is a float, all but `l2` are exact in int64 and wrap around, and the mean truncates.
/// Empty reductions: sum and L2 give 0, product 1, mean NaN, max the type's lowest value and min
/// its highest, which are infinite for floats.
void reduce(Engine& engine, Reduction reduction, const View& y, const View& x);

/// These give the index of the first largest or smallest element along `axis`, or with `last`, of
/// the last one. NaN wins over any number. `y` has the shape of `x` with size 1 on that axis, and
/// any integer type. The axis is not empty.
void arg_max(Engine& engine, const View& y, const View& x, std::size_t axis, bool last);
void arg_min(Engine& engine, const View& y, const View& x, std::size_t axis, bool last);

/// Softmax, or with `log` its logarithm, along `axis`. `y` may be the very view that `x` is.
void softmax_along(Engine& engine, const View& y, const View& x, std::size_t axis, bool log);

}  // namespace convkit::detail
