// Kernels that treat each channel alone: depthwise convolution, the pools, and their gradients.
#pragma once

#include <cstddef>

#include "kernels/table.h"

namespace convkit::detail {

/// How the taps `x` and their weights `w` are reduced to a result.
enum class TapOp {
  products,  ///< Σ x w
  sum,       ///< Σ x
  max,       ///< The largest x, or NaN
  max_plus,  ///< The largest x + w, or NaN
  squares,   ///< Σ x²
  powers,    ///< Σ |x|^p
};

/// `y[y_rows[m] + c]` is the reduction over `t` of `x[x_rows[m] + x_taps[t] + c]` with
/// `w[w_taps[t] + c]`, for each channel `c`. Offsets count elements; nothing else is touched.
struct Depthwise {
  TapOp rule = TapOp::sum;
  const std::byte* x = nullptr;
  const std::byte* w = nullptr;
  std::byte* y = nullptr;
  Offset channels = 0;
  Offset rows = 0;
  const Offset* x_rows = nullptr;
  const Offset* y_rows = nullptr;
  Offset taps = 0;
  const Offset* x_taps = nullptr;
  const Offset* w_taps = nullptr;
  /// With `accumulate`, the reduction continues from the old value of `y`. Otherwise products start
  /// from `bias`, which may be null.
  bool accumulate = false;
  const std::byte* bias = nullptr;
  /// Set for the last call of a reduction. Products are then clamped to `[low, high]`, a sum is
  /// multiplied by `scale`, and squares and powers are replaced by their root.
  bool finalize = false;
  double low = 0;
  double high = 0;
  double scale = 1;
  double p = 2;
};

/// The gradient of any `Depthwise` but `products`. Here `y` holds the output's gradient, and each
/// tap's share of it is added to `target[target_rows[m] + target_taps[t] + c]`.
struct ScatterJob {
  Depthwise depthwise;
  std::byte* target = nullptr;
  const Offset* target_rows = nullptr;
  const Offset* target_taps = nullptr;
  /// If false, the shares are stored instead of added. That is valid only if no windows overlap.
  bool add = true;
};

/// Both are indexed by `dtype == DType::float64`.
struct DepthwiseTable {
  void (*of[2])(const Depthwise& depthwise);
};
struct ScatterTable {
  void (*of[2])(const ScatterJob& scatter);
};

}  // namespace convkit::detail
