#include "math/normalize.h"

#include <algorithm>
#include <array>

#include "math/moments.h"
#include "math/staging_buffer.h"

namespace convkit::detail {
namespace {

Moments moments_in(const Scratch& memory) {
  return {memory.as<double>(), memory.as<double>() + memory.view().shape[1]};
}

Term term_or(const View& view, double absent) {
  return view.data != nullptr ? Term(view) : Term(absent);
}

}  // namespace

void normalize_groups(Engine& engine, const View& y, const View& x, Index groups,
                      const Affine& affine) {
  if (y.size() == 0) return;
  const Grouping grouping = Grouping::by_group(x, groups);
  const Scratch memory(engine, DType::float64, {2, grouping.count()});
  measure(engine, grouping, x, moments_in(memory));
  standardize(engine, grouping, y, x, moments_in(memory), affine);
}

void normalize_locally(Engine& engine, const View& y, const View& x, Index size, double alpha,
                       double beta, double bias) {
  if (y.size() == 0) return;
  const std::size_t axis = x.rank() - 1;
  const Index channels = x.shape[axis];
  const Scratch sums(engine, compute_type(x.dtype), x.shape);
  map(engine, sums.view(), ElementOp::mul, x, x);
  for (Index shift = -std::min((size - 1) / 2, channels - 1);
       shift <= std::min(size / 2, channels - 1); ++shift) {
    if (shift == 0) continue;
    const Index count = channels - std::max(shift, -shift);
    const View to = sums.view().sliced(axis, std::max<Index>(0, -shift), count);
    const View from = x.sliced(axis, std::max<Index>(0, shift), count);
    map(engine, to, ElementOp::add_product, to, from, from);
  }
  const std::array<Step, 5> steps = {
      Step{ElementOp::mul_add, alpha / static_cast<double>(size), bias}, Step{ElementOp::log},
      Step{ElementOp::mul, -beta}, Step{ElementOp::exp}, Step{ElementOp::mul, x}};
  map(engine, y, sums.view(), steps);
}

void normalize_layers(Engine& engine, const View& y, const View& x, std::size_t first_axis,
                      const Affine& affine) {
  if (y.size() == 0) return;
  const Grouping grouping = Grouping::by_layer(x, first_axis);
  const Scratch memory(engine, DType::float64, {2, grouping.count()});
  const Moments moments = moments_in(memory);
  measure(engine, grouping, x, moments);
  const Step scale = {ElementOp::mul_add, term_or(affine.weight, 1), term_or(affine.bias, 0)};
  standardize(engine, grouping, y, x, moments, {.epsilon = affine.epsilon},
              {&scale, scale.b.is_view || scale.c.is_view ? 1U : 0U});
}

}  // namespace convkit::detail
