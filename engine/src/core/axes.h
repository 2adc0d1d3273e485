// Lists of axes and sizes: making, cutting and checking them.
#pragma once

#include "convkit/options.h"
#include "core/index.h"

namespace convkit::detail {

/// `count` times `value`.
Dims repeated(std::size_t count, Index value);
/// The entries of `dims` from `begin` up to `end`.
Dims part(const Dims& dims, std::size_t begin, std::size_t end = Dims::kCapacity);
Dims joined(Dims first, const Dims& second);
/// 0, 1, 2 and so on.
Dims identity_axes(std::size_t rank);

/// `axis` in `[0, rank)`, where a negative one counts from the end.
std::size_t resolve_axis(Index axis, std::size_t rank);
/// The same for several, none of them twice. An empty list means all.
Dims resolve_axes(const Dims& axes, std::size_t rank);
/// A bit for each of `axes`.
unsigned axis_bits(const Dims& axes);
/// `shape` without the axes whose bits are set.
Shape without_axes(const Shape& shape, unsigned axes);

/// The product of `shape[begin]` up to `shape[end - 1]`.
Index product(const Shape& shape, std::size_t begin, std::size_t end);

/// `[before, shape[axis], after]`, where the axes on each side of `axis` have become one.
Shape around(const Shape& shape, std::size_t axis);

/// The permutation that shows a tensor of `rank` axes with its channels last.
Dims channels_last_axes(std::size_t rank, Layout layout);
/// The entries of `dims` in the order of `axes`.
Dims permuted(const Dims& dims, const Dims& axes);
/// The permutation that undoes `axes`.
Dims inverse_axes(const Dims& axes);

}  // namespace convkit::detail
