// Whole-number arithmetic for sizes.
#pragma once

#include <cstdint>

#include "convkit/dims.h"

namespace convkit::detail {

using Index = std::int64_t;

/// `a` may have either sign, and `b` must be positive.
constexpr Index floor_div(Index a, Index b) { return a / b - (a % b < 0 ? 1 : 0); }
constexpr Index ceil_div(Index a, Index b) { return a / b + (a % b > 0 ? 1 : 0); }
constexpr Index round_up(Index a, Index b) { return ceil_div(a, b) * b; }

/// These throw `out_of_memory` where the result overflows.
Index checked_add(Index a, Index b);
Index checked_mul(Index a, Index b);
/// Returns the product of `shape`. A negative size throws `invalid_argument`.
Index element_count(const Shape& shape);

}  // namespace convkit::detail
