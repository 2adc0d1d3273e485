// Kernels that make each piece of a line from pieces of another line, as a table says. A piece is
// a run of adjacent elements, such as a pixel's channels or a whole row.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/table.h"

namespace convkit::detail {

/// Distances and `length` count bytes in `pick`, and elements in the two blends.
struct ResampleLine {
  void* y;
  const void* x;
  Offset y_step;
  Offset x_step;
  Offset pieces;
  Offset length;
  /// The taps of piece `j` are those from `starts[j]` up to `starts[j + 1]`.
  const std::int32_t* starts;
  const std::int32_t* sources;
  const void* weights;
};

struct ResampleKernels {
  /// `y[j] = x[sources[j]]`.
  void (*pick)(const ResampleLine& line);
  /// `y[j] = Σ weights[t] * x[sources[t]]` over the taps of `j`.
  void (*blend_float32)(const ResampleLine& line);
  void (*blend_float64)(const ResampleLine& line);
};

}  // namespace convkit::detail
