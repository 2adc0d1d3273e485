// Tensors in any layout, coordinates, and a way to call the engine's algorithms on them.
#pragma once

#include <utility>

#include "core/axes.h"
#include "core/engine.h"
#include "core/tensor_state.h"
#include "support/tensors.h"

namespace convkit::test {

using detail::Engine;
using detail::Index;
using detail::view_of;

/// A copy of `source` whose axes lie in memory in a random order, sometimes with gaps.
inline Tensor shuffled(Random& random, const Tensor& source) {
  const std::size_t rank = source.shape().size();
  if (rank == 0 || random.one_in(3)) return source.clone();
  Dims order = detail::channels_last_axes(rank, Layout::channels_first);
  const bool channels_last = random.one_in(2);
  for (std::size_t i = 1; i < rank && !channels_last; ++i) {
    std::swap(order[i], order[static_cast<std::size_t>(random.between(0, static_cast<Index>(i)))]);
  }
  Shape stored = source.permute(order).shape();
  const Index length = stored.back();
  stored[rank - 1] += random.between(0, 1);
  Tensor result =
      zeros(stored, source.dtype()).slice(-1, 0, length).permute(detail::inverse_axes(order));
  result.write(source);
  return result;
}

/// Whole numbers from `low` to `high`, in a random layout.
inline Tensor random_integers(Random& random, const Shape& shape, DType dtype, Index low,
                              Index high) {
  Values numbers(static_cast<std::size_t>(detail::element_count(shape)));
  for (double& number : numbers) number = static_cast<double>(random.between(low, high));
  return shuffled(random, tensor(numbers, shape, dtype));
}

/// The coordinates of the element that is number `flat` in row-major order.
inline Dims coordinates_of(std::size_t flat, const Shape& shape) {
  Dims at = shape;
  auto rest = static_cast<Index>(flat);
  for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
    at[axis] = rest % shape[axis];
  }
  return at;
}

inline std::size_t flat_of(const Dims& at, const Shape& shape) {
  Index flat = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) flat = flat * shape[axis] + at[axis];
  return static_cast<std::size_t>(flat);
}

inline Context& any_context(Random& random) {
  return contexts()[static_cast<std::size_t>(random.between(0, std::ssize(contexts()) - 1))];
}

inline void with_engine(Context& context, const std::function<void(Engine&)>& body) {
  detail::entry("test", context, body);
}

}  // namespace convkit::test
