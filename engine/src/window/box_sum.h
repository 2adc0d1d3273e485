// A sum over all of an image's boxes, as the gradients of weights are, with the same bits at any
// thread count.
#pragma once

#include "core/engine.h"
#include "window/tiling.h"

namespace convkit::detail {

struct BoxSum {
  /// Dense and of the compute type. The sum is added to it.
  View total;
  Tiling boxes;
  double cycles;
  /// Into how many independent slices the total can be cut.
  Index most_slices;
  Index scratch_bytes;
};

/// Adds slice `slice` of `slices` of the box's terms to `sum`, which is laid out as the total.
using AddBox = FunctionRef<void(const Box& box, Index slice, Index slices, std::byte* sum,
                                std::byte* scratch)>;

/// The boxes are dealt to a number of partial sums that depends on the sizes alone.
void sum_boxes(Engine& engine, const BoxSum& job, AddBox add);

}  // namespace convkit::detail
