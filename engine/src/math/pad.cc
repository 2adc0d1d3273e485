#include "math/pad.h"

#include <algorithm>

#include "core/copy.h"
#include "math/taps.h"

namespace convkit::detail {
namespace {

/// The elements that the padded and the unpadded view share.
struct Shared {
  View padded;
  View plain;
};

Shared shared_part(const View& padded, const View& plain, const Dims& before) {
  Shared part = {padded, plain};
  for (std::size_t axis = 0; axis < plain.rank(); ++axis) {
    const Index first = std::max<Index>(0, -before[axis]);
    const Index count = std::min(plain.shape[axis], padded.shape[axis] - before[axis]) - first;
    part.plain = part.plain.sliced(axis, count > 0 ? first : 0, std::max<Index>(count, 0));
    part.padded =
        part.padded.sliced(axis, count > 0 ? first + before[axis] : 0, part.plain.shape[axis]);
  }
  return part;
}

Index source_of(Index index, Index size, PadMode mode) {
  if (index >= 0 && index < size) return index;
  if (mode == PadMode::replicate || size == 1) return index < 0 ? 0 : size - 1;
  const Index period = mode == PadMode::circular ? size : 2 * size - 2;
  index -= floor_div(index, period) * period;
  return index < size ? index : period - index;
}

void pad_by_taps(Engine& engine, const View& padded, const View& plain, const Dims& before,
                 PadMode mode, bool adjoint) {
  const Shape kept = shared_part(padded, plain, before).plain.shape;
  const auto taps = [&](std::size_t axis, Index index, EmitTap emit) {
    const Index cropped = std::max<Index>(0, -before[axis]);
    emit(cropped + source_of(index - before[axis] - cropped, kept[axis], mode), 1);
  };
  TapRule rule = {{}, taps};
  for (std::size_t axis = 0; axis < plain.rank(); ++axis) {
    rule.axes[axis] = before[axis] != 0 || padded.shape[axis] != plain.shape[axis];
  }
  if (adjoint) {
    blend_taps(engine, rule, plain, padded, true);
  } else {
    pick_taps(engine, rule, padded, plain);
  }
}

}  // namespace

void pad_into(Engine& engine, const View& y, const View& x, const Dims& before, PadMode mode,
              double value) {
  if (mode != PadMode::constant) return pad_by_taps(engine, y, x, before, mode, false);
  const Shared part = shared_part(y, x, before);
  if (part.plain.size() == 0) return fill(engine, y, value);
  copy(engine, part.padded, part.plain);
  View rest = y;
  for (std::size_t axis = 0; axis < y.rank(); ++axis) {
    const Index first = std::max<Index>(0, before[axis]);
    const Index end = first + part.plain.shape[axis];
    if (first > 0) fill(engine, rest.sliced(axis, 0, first), value);
    if (end < y.shape[axis]) fill(engine, rest.sliced(axis, end, y.shape[axis] - end), value);
    rest = rest.sliced(axis, first, end - first);
  }
}

void pad_adjoint(Engine& engine, const View& dx, const View& dy, const Dims& before, PadMode mode) {
  if (mode != PadMode::constant) return pad_by_taps(engine, dy, dx, before, mode, true);
  Dims opposite = before;
  for (Index& amount : opposite) amount = -amount;
  pad_into(engine, dx, dy, opposite, mode, 0);
}

}  // namespace convkit::detail
