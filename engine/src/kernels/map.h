// Kernels that apply an element-wise function to a block of rows.
#pragma once

#include "kernels/element_op.h"
#include "kernels/table.h"

namespace convkit::detail {

/// Element `(r, c)` is `data[r * row_stride + (spread ? 0 : c)]`.
struct MapSource {
  const void* data;
  Offset row_stride;
  bool spread;
};

/// `y[r * y_stride + c] = op(a, b, c)`. All three sources are readable, also where `op` takes
/// fewer. `y` may be the very elements of a source. A result never depends on its place in a block.
struct MapBlock {
  void* y;
  Offset y_stride;
  Offset rows;
  Offset columns;
  MapSource sources[3];
};

struct MapKernels {
  using Apply = void (*)(ElementOp op, const MapBlock& block);
  Apply float32;
  Apply float64;
  Apply int32;
  Apply int64;
};

}  // namespace convkit::detail
