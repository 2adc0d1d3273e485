// Cumulative sums along an axis of a view.
#pragma once

#include "core/view.h"

namespace convkit::detail {

class Engine;

/// Each element of `y` is the sum of `x` along `axis` up to its own place. `exclusive` leaves that
/// place out, and `reverse` sums from the far end. Floats add up in float64. Where neither view is
/// a float, they add up in int64 and wrap around. `y` may be the very view that `x` is.
void cumulative_sum(Engine& engine, const View& y, const View& x, std::size_t axis, bool exclusive,
                    bool reverse);

}  // namespace convkit::detail
