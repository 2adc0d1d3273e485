// Padding and cropping of any axes of a view.
#pragma once

#include "convkit/spatial.h"
#include "core/view.h"
#include "math/map.h"

namespace convkit::detail {

class Engine;

/// Puts `x` into `y`, which has its type and rank, `before[i]` elements in along axis `i`, and
/// fills the rest by `mode`; padding may be longer than the axis. A negative amount at either end
/// crops first. Unless the mode is constant, what is left of `x` is empty only if `y` is. `value`
/// is a number, or a view of one element, which keeps all the digits of an int64.
void pad_into(Engine& engine, const View& y, const View& x, const Dims& before, PadMode mode,
              const Term& value);

/// The element of an axis of `size` that `mode`, which is not constant, puts at `index`.
Index padded_source(Index index, Index size, PadMode mode);

/// Applies the adjoint. It overwrites `dx` with the sums of `dy`, for float types.
void pad_adjoint(Engine& engine, const View& dx, const View& dy, const Dims& before, PadMode mode);

}  // namespace convkit::detail
