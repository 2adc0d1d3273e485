// The largest or smallest elements along an axis.
#pragma once

#include "core/view.h"

namespace convkit::detail {

class Engine;

/// `values` and the int64 `indices` get the first elements of `x` in sorted order, as many as their
/// `axis` is long. Of equal elements the earlier comes first, and a NaN counts as the largest.
void top_k(Engine& engine, const View& values, const View& indices, const View& x, std::size_t axis,
           bool largest);

/// The `capacity` for a `PartialSort` that wants `wanted` of `count` elements.
Index sort_capacity(Index wanted, Index count);

}  // namespace convkit::detail
