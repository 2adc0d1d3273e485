// Tensors in a caller's own memory, laid out awkwardly between two pages that fault when touched.
#pragma once

#include <cstddef>

#include "support/tensors.h"

namespace convkit::test {

enum class Placement {
  /// Row-major, from the first byte after a guard page.
  at_start,
  /// Row-major, up to the last byte before a guard page.
  at_end,
  /// A range of the last axis of a wider array.
  columns,
  /// Axes in any order, some reversed, with gaps.
  scattered,
};

/// WebAssembly cannot protect a page; there, only writes to the guards are noticed.
class Placed {
 public:
  /// The elements, and all bytes around them, start as NaN.
  Placed(Random& random, Placement placement, const Shape& shape, DType dtype);
  Placed(const Placed&) = delete;
  Placed& operator=(const Placed&) = delete;
  ~Placed();

  [[nodiscard]] const Tensor& tensor() const { return tensor_; }
  /// Erases the elements, and tells whether everything else is as it began.
  [[nodiscard]] bool only_elements_were_written() const;

 private:
  std::byte* pages_ = nullptr;
  std::size_t bytes_ = 0;
  Tensor tensor_;
};

}  // namespace convkit::test
