// Kernels that move and convert elements.
#pragma once

#include <cstddef>

#include "convkit/tensor.h"
#include "kernels/table.h"

namespace convkit::detail {

/// One axis of a copy. Its strides count elements and have any sign.
struct Line {
  Offset count;
  Offset to;
  Offset from;
};

/// Two axes of a copy, neither empty. Nothing but its elements is written, and nothing outside
/// their span is read.
struct Plane {
  std::byte* to = nullptr;
  const std::byte* from = nullptr;
  DType to_type = DType::float32;
  DType from_type = DType::float32;
  Line rows = {};
  Line columns = {};
};

struct CopyKernels {
  /// Converts by value, and saturates where the target is an integer type.
  void (*copy)(const Plane& plane);
  /// Differs from `copy` only between two integer types, where it keeps the low bits.
  void (*copy_wrapping)(const Plane& plane);
  /// `to += scale * from`, in one float type.
  void (*add_scaled)(const Plane& plane, double scale);
};

}  // namespace convkit::detail
