#include "primitives/fourier.h"

#include <algorithm>

#include "core/tensor_state.h"
#include "primitives/backward.h"
#include "primitives/prepared.h"
#include "primitives/reach.h"
#include "primitives/unfold.h"
#include "primitives/views.h"

namespace convkit::detail {

class FourierTables final : public Prepared {
 public:
  FourierTables(const Engine& engine, const Fourier& f, const View& x)
      : dft(engine, x.dtype, {f.length, f.inverse, x.shape.back() == 1, f.inverse && f.one_sided}) {
  }

  Dft dft;
};

Types Fourier::infer(Views inputs) const {
  const View& x = inputs.floating(0, "the signal");
  if (x.rank() < 2 || (hop && x.rank() != 3) || (x.shape.back() != 1 && x.shape.back() != 2)) {
    fail("the signal must be [{}, samples, 1 or 2], got {}", {hop ? "batch" : "...", x.shape});
  }
  if (length < 1 || length > kMaxDftLength) {
    fail("the transform's length must be from 1 to {}, got {}", {kMaxDftLength, length});
  }
  const bool gives_reals = inverse && one_sided;
  if (gives_reals && x.shape.back() != 2) fail("a one-sided inverse needs complex input");
  if (inputs.has(1) && inputs.matching(1, "the window", x, "the signal").shape != Shape{length}) {
    fail("the window must be [{}], got {}", {length, inputs[1].shape});
  }
  Shape shape = part(x.shape, 0, x.rank() - 2);
  if (hop) {
    if (*hop < 1) fail("the step between frames must be at least 1, got {}", {*hop});
    if (x.shape[1] < length) fail("{} samples hold no frame of {}", {x.shape[1], length});
    shape.push_back((x.shape[1] - length) / *hop + 1);
  }
  const Index bins = one_sided && !inverse ? length / 2 + 1 : length;
  return {{x.dtype, joined(shape, {bins, gives_reals ? 1 : 2})}};
}

void Fourier::eval(Engine& engine, Views inputs, Views outputs) const {
  const View& y = outputs[0];
  if (y.size() == 0) return;
  View x = inputs[0];
  if (hop) {
    const Index step = std::min(*hop, x.shape[1]) * x.strides[1];
    x.shape = {x.shape[0], y.shape[1], length, x.shape[2]};
    x.strides = {x.strides[0], step, x.strides[1], x.strides[2]};
  }
  if (tables) return tables->dft.run(engine, y, x, inputs.or_none(1));
  FourierTables(engine, *this, x).dft.run(engine, y, x, inputs.or_none(1));
}

std::shared_ptr<const Primitive> Fourier::prepare(PreparedCache& cache, Inputs inputs) const {
  const Value& x = inputs[0];
  Fourier prepared = *this;
  prepared.tables = std::static_pointer_cast<const FourierTables>(cache.find(
      *this, {},
      {static_cast<double>(length), inverse ? 1.0 : 0.0, one_sided ? 1.0 : 0.0,
       static_cast<double>(x.dtype()), static_cast<double>(x.shape().back())},
      [&] { return std::make_unique<FourierTables>(cache.engine(), *this, view_of(x)); }));
  return prepared.clone();
}

// The adjoint of a transform is the opposite transform, up to the factor `length`.
void Fourier::vjp(Backward& back) const {
  const bool has_window = back.inputs() > 1 && back.type(1) != nullptr;
  if (has_window && back.wants(1)) back.refuse("window");
  Builder& b = back.b;
  const Shape& shape = back.shape();
  const std::size_t axis = back.grad().shape().size() - 2;
  const auto n = static_cast<double>(length);
  const bool gave_reals = inverse && one_sided;
  Value dx = b.apply(Fourier(length, !inverse, gave_reals), {back.grad()});
  dx = b.map(ElementOp::mul, b.slice(dx, axis + 1, 0, shape.back()), inverse ? 1 / n : n);
  if (gave_reals) {
    // The bins between frequency 0 and half the sampling rate also stand for their mirror images.
    const Slice mirrored(axis, 1, (length - 1) / 2, 1);
    const Value again = b.apply(SliceGradient({mirrored}, dx.shape()), {b.apply(mirrored, {dx})});
    dx = b.map(ElementOp::add, dx, again);
  }
  if (has_window) dx = b.map(ElementOp::mul, dx, b.reshape(back.input(1), {length, 1}));
  const Index samples = shape[shape.size() - 2];
  if (hop) {
    const WindowSpec frames = {.stride = std::min(*hop, samples)};
    return back.give(0, b.apply(Fold(Layout::channels_last, frames, {samples}), {dx}));
  }
  const Slice read(axis, 0, std::min(samples, dx.shape()[axis]), 1);
  back.give_slice(read, b.apply(read, {dx}));
}

bool Fourier::reach(ReachFinder& rows) const {
  if (!rows.first_alone()) return false;
  if (!hop || rows.from != 1) return rows.from + 2 < rows.input().size();
  rows.reach.in = *hop;
  rows.reach.high = length - 1;
  return true;
}

}  // namespace convkit::detail
