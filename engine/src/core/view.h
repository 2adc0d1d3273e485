// A strided array that owns nothing: what the engine works on beneath `Tensor`.
#pragma once

#include <cstddef>
#include <optional>

#include "convkit/tensor.h"
#include "core/dtype.h"
#include "core/index.h"

namespace convkit::detail {

/// Its methods check nothing. Strides count elements, and may be 0 or negative.
struct View {
  std::byte* data = nullptr;
  DType dtype = DType::float32;
  Dims shape = {};
  Dims strides = {};
  /// It lies in a caller's memory, so not a byte past its span may be read.
  bool foreign = false;

  /// Row-major without gaps.
  static View dense(void* data, DType dtype, const Shape& shape);

  [[nodiscard]] std::size_t rank() const { return shape.size(); }
  [[nodiscard]] Index size() const;
  [[nodiscard]] bool is_dense() const;
  /// The address `offset` elements from the first.
  [[nodiscard]] std::byte* at(Index offset) const;

  /// Axis `i` of the result is `axes[i]`. An entry of -1 adds an axis of size 1; an axis left out
  /// is held at index 0.
  [[nodiscard]] View permuted(const Dims& axes) const;
  /// `count` elements of `axis`, from `start` on, `step` apart.
  [[nodiscard]] View sliced(std::size_t axis, Index start, Index count, Index step = 1) const;
  /// `axis` as two axes, the first of size `outer`.
  [[nodiscard]] View split(std::size_t axis, Index outer) const;
  /// Repeated to `target` as NumPy broadcasts, with strides of 0.
  [[nodiscard]] View broadcast(const Shape& target) const;
  /// The same elements in row-major order with another shape, if strides can express that.
  [[nodiscard]] std::optional<View> reshaped(const Shape& target) const;
};

/// Whether two views may share a byte. Exact for slices of one array, such as two channel ranges.
bool overlaps(const View& a, const View& b);
/// Whether two of a view's indices may lead to one element.
bool overlaps_itself(const View& view);

/// The axes of `view` that are longer than 1, from the largest stride to the smallest.
Dims memory_order(const View& view);

}  // namespace convkit::detail
