// Kernels that choose elements by their values: the first few in sorted order, the boxes that no
// better box overlaps, and the elements that are not zero.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/table.h"

namespace convkit::detail {

/// An element's position, with a key whose unsigned order is the order of the sort.
struct SortEntry {
  std::uint64_t key;
  Offset index;
};

/// A stable partial sort of `count` adjacent values. A NaN ranks above infinity, and -0 equals 0.
struct PartialSort {
  const std::byte* values;
  Offset count;
  /// From 1 to `count`.
  Offset wanted;
  bool descending;
  /// Null, or one value: only those that sort strictly before it are taken.
  const void* bound;
  /// Has room for `2 * capacity` entries, the second half being work space.
  SortEntry* entries;
  /// Either `count`, or more than `wanted`.
  Offset capacity;
};

/// Continues a greedy non-maximum suppression with further candidates, the best first.
struct Suppression {
  /// Four adjacent numbers a box: two opposite corners, or with `centered`, centre and size.
  const float* boxes;
  bool centered;
  /// A candidate whose score is NaN is passed over.
  const float* scores;
  float iou_threshold;
  const SortEntry* candidates;
  Offset candidate_count;
  /// The indices of the `kept_count` boxes kept so far. No more than `limit` are kept.
  Offset* kept;
  Offset kept_count;
  Offset limit;
  /// Work space that lasts between calls: 5 floats for each of `limit` boxes, rounded up to 16.
  float* kept_boxes;
};

struct SelectionKernels {
  /// These leave the first `wanted` elements in `entries`, in order, and return how many there are.
  Offset (*sort_float32)(const PartialSort& sort);
  Offset (*sort_float64)(const PartialSort& sort);
  Offset (*sort_int64)(const PartialSort& sort);
  /// Returns the new `kept_count`.
  Offset (*suppress)(const Suppression& suppression);
  /// Counts the bytes that are not 0, and lists their positions unless `positions` is null.
  Offset (*find_nonzero)(const std::uint8_t* flags, Offset count, std::int64_t* positions);
};

}  // namespace convkit::detail
