// Where the elements that are not zero lie.
#pragma once

#include "core/view.h"

namespace convkit::detail {

class Engine;

/// The coordinates of the elements that are not zero, in row-major order: int64, `[rank, count]`.
Tensor find_nonzero(Engine& engine, const View& x);

}  // namespace convkit::detail
