#include "primitives/copy.h"

#include <algorithm>

#include "core/copy.h"
#include "primitives/backward.h"
#include "primitives/reach.h"

namespace convkit::detail {

Types Cast::infer(Views inputs) const {
  const View& x = inputs.required(0, "tensor");
  check_dtype(dtype);
  return {{dtype, x.shape}};
}

void Cast::eval(Engine& engine, Views inputs, Views outputs) const {
  (wraps ? copy_wrapping : copy)(engine, outputs[0], inputs[0]);
}

void Cast::vjp(Backward& back) const {
  if (!is_float(dtype)) back.refuse();
  back.give(0, back.b.cast(back.grad(), back.dtype()));
}

Types Concat::infer(Views inputs) const {
  if (inputs.size() == 0) fail("needs at least one tensor");
  const View& first = inputs.required(0, "each tensor");
  const std::size_t along = resolve_axis(axis, first.rank());
  Shape shape = first.shape;
  Index length = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const View& piece = inputs.matching(i, "a later tensor", first, "the first");
    if (piece.rank() == first.rank()) shape[along] = piece.shape[along];
    if (piece.shape != shape) {
      fail("tensor {} is {} but the first is {}; only axis {} may differ",
           {i, piece.shape, first.shape, along});
    }
    length = checked_add(length, piece.shape[along]);
  }
  shape[along] = length;
  return {{first.dtype, shape}};
}

void Concat::eval(Engine& engine, Views inputs, Views outputs) const {
  const std::size_t along = resolve_axis(axis, outputs[0].rank());
  Index start = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const View target = outputs[0].sliced(along, start, inputs[i].shape[along]);
    // A plan may have had the piece written in its place already.
    if (target.size() > 0 && target.data != inputs[i].data) copy(engine, target, inputs[i]);
    start += inputs[i].shape[along];
  }
}

void Concat::vjp(Backward& back) const {
  const std::size_t along = resolve_axis(axis, back.shape().size());
  Index start = 0;
  for (std::size_t i = 0; i < back.inputs(); ++i) {
    const Index length = back.shape(i)[along];
    if (back.wants(i)) back.give(i, back.b.slice(back.grad(), along, start, length));
    start += length;
  }
}

bool Cast::reach(ReachFinder& rows) const { return rows.broadcasts(); }

// Along the axis, one piece may arrive in rows, and the constants around it are its padding.
bool Concat::reach(ReachFinder& rows) const {
  if (!rows.has(rows.bit_of(axis))) return rows.align(0);
  rows.reach.kind = Reach::Kind::concat;
  for (std::size_t i = 0; i < rows.inputs.size(); ++i) {
    if (i == rows.reach.main) continue;
    if (rows.axes[i] != kNoAxis) return false;
    rows.axes[i] = rows.from;
    const Index length = rows.inputs[i].shape[rows.from];
    if (i < rows.reach.main) rows.reach.high = rows.reach.low -= length;
    if (i + 1 < rows.inputs.size()) rows.reach.numbers.push_back(static_cast<double>(length));
  }
  return true;
}

// The last piece takes whatever length is left, which may differ from the one it was lowered with.
void Concat::eval_band(Engine& engine, const Band& band, Views inputs, Views outputs) {
  if (band.reach.kind != Reach::Kind::concat) return eval(engine, inputs, outputs);
  const View& y = outputs[0];
  const std::size_t along = band.reach.axis;
  Index start = -band.first_output;
  for (std::size_t i = 0; i < inputs.size() && start < y.shape[along]; ++i) {
    const bool is_main = i == band.reach.main;
    const Index length = is_main                  ? band.inputs
                         : i + 1 == inputs.size() ? kEndless
                                                  : inputs[i].shape[along];
    const Index first = std::max<Index>(start, 0);
    const Index count = std::min(start + length, y.shape[along]) - first;
    if (count > 0) {
      copy(engine, y.sliced(along, first, count),
           inputs[i].sliced(along, first - start - (is_main ? band.first_input : 0), count));
    }
    start += length;
  }
}

}  // namespace convkit::detail
