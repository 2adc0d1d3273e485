// The one loop that each element-wise function has: over rows of whole vectors.
#pragma once

#include "kernels/element_op.h"
#include "kernels/vec.h"

namespace convkit::detail {
namespace {

/// Rows of whole vectors. A source's `step`, from one vector to the next, is 0 or the lane count.
/// `Word` is the integer type of the elements' size, so that floats and integers share all the code
/// that only moves elements.
template <class Word>
struct Grid {
  Word* y;
  Offset y_stride;
  Offset rows;
  Offset columns;
  const Word* data[3];
  Offset stride[3];
  Offset step[3];
};

template <class V, class Word, class Function>
CONVKIT_INLINE void for_each_vector(const Grid<Word>& grid, Function function) {
  using T = Lane<V>;
  const Offset a_step = grid.step[0];
  const Offset b_step = grid.step[1];
  const Offset c_step = grid.step[2];
  Offset row = 0;
  do {
    const T* a = reinterpret_cast<const T*>(grid.data[0] + row * grid.stride[0]);
    const T* b = reinterpret_cast<const T*>(grid.data[1] + row * grid.stride[1]);
    const T* c = reinterpret_cast<const T*>(grid.data[2] + row * grid.stride[2]);
    T* y = reinterpret_cast<T*>(grid.y + row * grid.y_stride);
    const T* const end = y + grid.columns;
    do {
      store(y, function(load<V>(a), load<V>(b), load<V>(c)));
      a += a_step;
      b += b_step;
      c += c_step;
      y += kLanes<T>;
    } while (y != end);
  } while (++row < grid.rows);
}

/// Applies an expression of the vectors `a`, `b` and `c`, which have the type `V`, to `grid`.
#define CONVKIT_MAP(...)                                                         \
  return for_each_vector<V>(grid,                                                \
                            [=](V a, [[maybe_unused]] V b, [[maybe_unused]] V c) \
                                __attribute__((always_inline)) -> V { return __VA_ARGS__; })
#define CONVKIT_CASE(name, ...) \
  case ElementOp::name:         \
    CONVKIT_MAP(__VA_ARGS__)

template <class V>
CONVKIT_INLINE V clamp(V x, V low, V high) {
  return min(max(x, low), high);
}

}  // namespace
}  // namespace convkit::detail
