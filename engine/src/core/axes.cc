#include "core/axes.h"

#include <algorithm>

#include "core/fail.h"

namespace convkit::detail {

Dims repeated(std::size_t count, Index value) {
  Dims dims;
  for (std::size_t i = 0; i < count; ++i) dims.push_back(value);
  return dims;
}

Dims part(const Dims& dims, std::size_t begin, std::size_t end) {
  Dims result;
  for (std::size_t i = begin; i < std::min(end, dims.size()); ++i) result.push_back(dims[i]);
  return result;
}

Dims joined(Dims first, const Dims& second) {
  for (const Index value : second) first.push_back(value);
  return first;
}

Dims identity_axes(std::size_t rank) {
  Dims axes;
  for (std::size_t i = 0; i < rank; ++i) axes.push_back(static_cast<Index>(i));
  return axes;
}

std::size_t resolve_axis(Index axis, std::size_t rank) {
  const auto count = static_cast<Index>(rank);
  if (axis < -count || axis >= count) fail("axis {} is out of range for rank {}", {axis, rank});
  return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

Dims resolve_axes(const Dims& axes, std::size_t rank) {
  if (axes.empty()) return identity_axes(rank);
  Dims resolved;
  for (const Index given : axes) {
    const auto axis = static_cast<Index>(resolve_axis(given, rank));
    if (std::ranges::find(resolved, axis) != resolved.end()) {
      fail("axes {} name axis {} twice", {axes, axis});
    }
    resolved.push_back(axis);
  }
  return resolved;
}

unsigned axis_bits(const Dims& axes) {
  unsigned bits = 0;
  for (const Index axis : axes) bits |= 1U << axis;
  return bits;
}

Shape without_axes(const Shape& shape, unsigned axes) {
  Shape rest;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (((axes >> i) & 1U) == 0) rest.push_back(shape[i]);
  }
  return rest;
}

Index product(const Shape& shape, std::size_t begin, std::size_t end) {
  Index count = 1;
  for (std::size_t axis = begin; axis < end; ++axis) count *= shape[axis];
  return count;
}

Shape around(const Shape& shape, std::size_t axis) {
  return {product(shape, 0, axis), shape[axis], product(shape, axis + 1, shape.size())};
}

Dims channels_last_axes(std::size_t rank, Layout layout) {
  const auto last = static_cast<Index>(rank) - 1;
  const Index channels = layout == Layout::channels_first && rank > 1 ? 1 : last;
  Dims order;
  for (Index axis = 0; axis <= last; ++axis) {
    if (axis != channels) order.push_back(axis);
  }
  order.push_back(channels);
  return order;
}

Dims permuted(const Dims& dims, const Dims& axes) {
  Dims result;
  for (const Index axis : axes) result.push_back(dims[static_cast<std::size_t>(axis)]);
  return result;
}

Dims inverse_axes(const Dims& axes) {
  Dims inverse = axes;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    inverse[static_cast<std::size_t>(axes[i])] = static_cast<Index>(i);
  }
  return inverse;
}

}  // namespace convkit::detail
