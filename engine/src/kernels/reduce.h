// Kernels that reduce each row, or each column, of a block into one or two float64 results.
#pragma once

#include <cstdint>

#include "kernels/table.h"

namespace convkit::detail {

/// `products` gives two results: the sums of `a - p` and of `(a - p) * (b - q)`, for the centres
/// `p` and `q`. `max` and `min` give NaN if any element is NaN.
enum class ReduceOp : std::uint8_t { sum, max, min, products };

struct ReduceBlock {
  ReduceOp op;
  /// Both have adjacent columns. `b` is `a` unless `op` is `products`.
  const void* a;
  const void* b;
  Offset a_stride;
  Offset b_stride;
  Offset rows;
  Offset columns;
  /// These hold `p` and `q` for each result, in the elements' type. Null stands for zeros.
  const void* a_centres;
  const void* b_centres;
  /// These are overwritten. Only `products` writes the second.
  double* results[2];
};

/// The most columns that `each_column` takes.
inline constexpr Offset kReduceColumns = 512;

/// Gives each element the sum of its column so far, which starts from `totals[c]` and is left
/// there. With `exclusive`, an element is not part of its own sum. `to` may be `from`.
struct ScanBlock {
  void* to;
  const void* from;
  void* totals;
  Offset to_stride;
  Offset from_stride;
  Offset rows;
  Offset columns;
  bool exclusive;
};

struct ReduceKernels {
  struct ForType {
    void (*each_row)(const ReduceBlock& block);
    void (*each_column)(const ReduceBlock& block);
    /// `index[c]` is the first row whose element is `peaks[c]` or NaN. `x` is row-major, and both
    /// it and `peaks` may be read a vector past their ends; so may `index` be written.
    void (*find_in_columns)(void* index, const void* x, const void* peaks, Offset rows,
                            Offset columns);
  };
  ForType float32;
  ForType float64;

  using Scan = void (*)(const ScanBlock& block);
  /// Its totals are float64.
  Scan scan_float32;
  Scan scan_float64;
  Scan scan_int64;
};

}  // namespace convkit::detail
