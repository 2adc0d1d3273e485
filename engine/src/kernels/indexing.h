// Kernels for gathers and scatters. Indices are first checked and turned into byte offsets, and
// the offsets then steer a copy or a reduction.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/table.h"

namespace convkit::detail {

/// How a scatter combines an update with the element that it lands on.
enum class ScatterReduction : std::uint8_t { none, add, mul, min, max };

/// `offsets[i] = indices[i * step] * stride`, where a negative index counts back from `size`.
struct IndexRun {
  /// int64 if `wide`, else int32.
  const std::byte* indices;
  bool wide;
  Offset step;
  Offset count;
  std::int64_t size;
  Offset stride;
  Offset* offsets;
  /// Adds to the offsets, for the second and later coordinates of a position.
  bool accumulate;
};

/// One axis of a gather or scatter. `list` and `table` count bytes, and `offsets` counts entries.
struct IndexedLine {
  Offset count;
  Offset list;
  Offset table;
  Offset offsets;
};

/// Rows and columns of pieces, each of `length` adjacent bytes. A piece's place in the table is
/// moved by its entry of `offsets`. Pieces are visited in row-major order.
struct IndexedPlane {
  std::byte* list;
  std::byte* table;
  const Offset* offsets;
  IndexedLine rows;
  IndexedLine columns;
  Offset length;
};

struct IndexingKernels {
  /// Returns the position of the first index that is out of range, or `count`.
  Offset (*resolve)(const IndexRun& run);
  /// Copies the pieces from the table to the list, or with `scatter`, from the list to the table.
  void (*move)(const IndexedPlane& plane, bool scatter);
  /// `table = reduction(table, list)`. Integers wrap around, and `min` and `max` keep a NaN.
  void (*reduce_float32)(const IndexedPlane& plane, ScatterReduction reduction);
  void (*reduce_float64)(const IndexedPlane& plane, ScatterReduction reduction);
  void (*reduce_int64)(const IndexedPlane& plane, ScatterReduction reduction);
};

}  // namespace convkit::detail
