#include "primitives/copy.h"

#include "core/copy.h"
#include "primitives/backward.h"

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

}  // namespace convkit::detail
