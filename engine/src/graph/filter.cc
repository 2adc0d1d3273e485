#include "graph/filter.h"

#include <cstring>

#include "core/axes.h"
#include "core/copy.h"
#include "core/tensor_state.h"
#include "math/map.h"

namespace convkit::detail::graph {

View filter_weight(const Sliding& sliding, const View& weight) {
  const std::size_t axes = weight.rank() - 2;
  const Dims taps = joined(repeated(kAxes - axes, -1), part(identity_axes(axes + 3), 3));
  return weight.split(0, sliding.groups)
      .permuted(joined(taps, sliding.window.transposed ? Dims{0, 1, 2} : Dims{0, 2, 1}));
}

PackedFilter::PackedFilter(Engine& engine, const Sliding& sliding, const Source& source)
    : source_(source), convolution_(prepare(engine, sliding)) {}

Filter PackedFilter::prepare(Engine& engine, const Sliding& sliding) {
  Filter filter{.weight = filter_weight(sliding, view_of(source_.weight)), .clamp = source_.clamp};
  if (source_.bias) filter.bias = view_of(source_.bias);
  if (source_.factors) {
    scaled_ = allocate(source_.weight.shape(), source_.weight.dtype());
    const View scaled = filter_weight(sliding, view_of(scaled_));
    const View factors = view_of(source_.factors).split(0, sliding.groups).permuted({0, -1, 1});
    map(engine, scaled, ElementOp::mul, filter.weight, factors);
    filter.weight = scaled;
  }
  return filter;
}

bool PackedFilter::matches(Engine& engine, const Source& source) const {
  return source.clamp == source_.clamp && same_elements(engine, source.bias, source_.bias) &&
         same_elements(engine, source.factors, source_.factors) &&
         same_elements(engine, source.weight, source_.weight);
}

bool same_elements(Engine& engine, const Tensor& a, const Tensor& b) {
  if (!a || !b) return !a && !b;
  const View& first = view_of(a);
  const View& second = view_of(b);
  if (first.shape != second.shape || first.dtype != second.dtype) return false;
  if (first.size() == 0 || (first.data == second.data && first.strides == second.strides)) {
    return true;
  }
  const Tensor dense_a = first.is_dense() ? a : copy_of(engine, first, first.dtype);
  const Tensor dense_b = second.is_dense() ? b : copy_of(engine, second, first.dtype);
  const auto bytes = static_cast<std::size_t>(first.size() * element_size(first.dtype));
  return std::memcmp(view_of(dense_a).data, view_of(dense_b).data, bytes) == 0;
}

}  // namespace convkit::detail::graph
