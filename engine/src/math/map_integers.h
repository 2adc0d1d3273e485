// The element-wise functions of int64, as plain loops: they serve indices, shapes and masks.
#pragma once

#include "kernels/map.h"

namespace convkit::detail {

/// Has the contract of the float kernels. Functions that take no integers give `a`.
void map_integers(ElementOp op, const MapBlock& block);

}  // namespace convkit::detail
