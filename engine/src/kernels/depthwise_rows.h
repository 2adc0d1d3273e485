// The depthwise convolution in float32 along whole rows, for the widths and strides that mobile
// networks use. It loads each input once for all the neighbouring outputs that read it, and it
// takes the padding at the ends of a row itself.
#pragma once

#include "kernels/quantize.h"

namespace convkit::detail {

/// For each row `m`, pixel `p` and channel `c`, with `column = first + p * stride + t`:
///
///   y[y_rows[m] + p * y_step + c] =
///       bias[c] + Σ_l Σ_t x[x_rows[m] + x_lines[l] + column * x_step + c]
///                       * w[w_lines[l] + t * w_step + c]
///
/// A line is one tap of the other axes, and `t` is a tap along the row. A column outside
/// `[0, columns)` is left out. The sums have the order of `Depthwise`, and so the same bits.
struct DepthwiseRows {
  /// Floats, or bytes whose levels `code` gives.
  const std::byte* x;
  ByteCode code;
  const float* w;
  const float* bias;
  float* y;
  /// At least a vector's lanes.
  Offset channels;
  Offset rows;
  const Offset* x_rows;
  const Offset* y_rows;
  Offset lines;
  const Offset* x_lines;
  const Offset* w_lines;
  Offset x_step;
  Offset y_step;
  Offset w_step;
  /// Above minus the number of taps.
  Offset first;
  Offset columns;
  Offset pixels;
  /// The bounds of the result. A NaN stays NaN.
  float low;
  float high;
};

struct DepthwiseRowKernels {
  using Kernel = void (*)(const DepthwiseRows& job);
  static constexpr Offset kMostTaps = 7;
  struct Table {
    /// Indexed by `stride - 1` and by the number of taps. Null where there is no kernel.
    Kernel of[2][kMostTaps + 1];
  };

  Offset lanes;
  Table floats;
  Table bytes;
};

}  // namespace convkit::detail
