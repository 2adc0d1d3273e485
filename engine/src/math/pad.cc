#include "math/pad.h"

#include <algorithm>

#include "core/copy.h"
#include "math/separable_resampler.h"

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

void fill_with(Engine& engine, const View& y, const Term& value) {
  if (!value.is_view) return fill(engine, y, value.number);
  copy(engine, y, value.view.permuted({}).broadcast(y.shape));
}

/// Fills `border` from `inside`, which it adjoins along `axis`. It starts `first` elements from
/// the start of `inside`.
void extend(Engine& engine, const View& border, const View& inside, std::size_t axis, Index first,
            PadMode mode, const Term& value) {
  if (border.size() == 0) return;
  if (mode == PadMode::constant) return fill_with(engine, border, value);
  const Index count = border.shape[axis];
  if (count < inside.shape[axis]) {
    const Index source = padded_source(first, inside.shape[axis], mode);
    const View part = mode == PadMode::replicate
                          ? inside.sliced(axis, source, 1).broadcast(border.shape)
                          : inside.sliced(axis, source, count, mode == PadMode::reflect ? -1 : 1);
    return copy(engine, border, part);
  }
  const auto taps = [&](std::size_t, Index index, EmitTap emit) {
    emit(padded_source(first + index, inside.shape[axis], mode), 1);
  };
  resample_nearest(engine, {1U << axis, taps}, border, inside);
}

}  // namespace

Index padded_source(Index index, Index size, PadMode mode) {
  if (index >= 0 && index < size) return index;
  if (mode == PadMode::replicate || size == 1) return index < 0 ? 0 : size - 1;
  const Index period = mode == PadMode::circular ? size : 2 * size - 2;
  index -= floor_div(index, period) * period;
  return index < size ? index : period - index;
}

void pad_into(Engine& engine, const View& y, const View& x, const Dims& before, PadMode mode,
              const Term& value) {
  const Shared part = shared_part(y, x, before);
  if (part.plain.size() == 0) return fill_with(engine, y, value);
  copy(engine, part.padded, part.plain);
  // The finished part grows to the whole length of one axis after another.
  View done = part.padded;
  for (std::size_t axis = y.rank(); axis-- > 0;) {
    const View inside = done;
    const Index first = std::max<Index>(0, before[axis]);
    const Index end = first + inside.shape[axis];
    if (inside.shape[axis] == y.shape[axis]) continue;
    done.data = inside.at(-first * y.strides[axis]);
    done.shape[axis] = y.shape[axis];
    done.strides[axis] = y.strides[axis];
    extend(engine, done.sliced(axis, 0, first), inside, axis, -first, mode, value);
    extend(engine, done.sliced(axis, end, y.shape[axis] - end), inside, axis, end - first, mode,
           value);
  }
}

void pad_adjoint(Engine& engine, const View& dx, const View& dy, const Dims& before, PadMode mode) {
  if (mode == PadMode::constant) {
    Dims opposite = before;
    for (Index& amount : opposite) amount = -amount;
    return pad_into(engine, dx, dy, opposite, mode, 0);
  }
  const Shape kept = shared_part(dy, dx, before).plain.shape;
  const auto taps = [&](std::size_t axis, Index index, EmitTap emit) {
    const Index cropped = std::max<Index>(0, -before[axis]);
    emit(cropped + padded_source(index - before[axis] - cropped, kept[axis], mode), 1);
  };
  ResamplingRule rule = {{}, taps};
  for (std::size_t axis = 0; axis < dx.rank(); ++axis) {
    rule.axes[axis] = before[axis] != 0 || dy.shape[axis] != dx.shape[axis];
  }
  resample_weighted(engine, rule, dx, dy, true);
}

}  // namespace convkit::detail
