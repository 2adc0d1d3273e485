// The softmax of float32 rows: all at once, or as attention sees them, a block of columns at a
// time.
#pragma once

#include "kernels/table.h"

namespace convkit::detail {

/// For each row, `score * scale + mask` joins the running maximum, and is replaced by the
/// exponential of its distance from that. The running total, and the row of `sums`, are rescaled to
/// the new maximum. The rows of `scores`, `mask` and `sums` are read in whole vectors.
struct SoftmaxStep {
  float* scores;
  /// It may be null. Its rows have the stride of `scores`.
  const float* mask;
  Offset stride;
  Offset rows;
  Offset columns;
  float scale;
  /// One for each row. They start as minus infinity and 0.
  float* maxima;
  float* totals;
  /// It is null for the first block.
  float* sums;
  Offset sums_stride;
};

/// The rows are at least one vector long. `to` may be `from`.
struct SoftmaxRows {
  float* to;
  const float* from;
  Offset to_stride;
  Offset from_stride;
  Offset rows;
  Offset columns;
  bool takes_log;
};

struct AttentionKernels {
  void (*softmax_rows)(const SoftmaxRows& job);
  void (*softmax_step)(const SoftmaxStep& step);
};

}  // namespace convkit::detail
