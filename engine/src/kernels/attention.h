// One step of a softmax that sees its rows a block of columns at a time.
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

struct AttentionKernels {
  void (*softmax_step)(const SoftmaxStep& step);
};

}  // namespace convkit::detail
