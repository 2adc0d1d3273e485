// A sum over all of an image's tiles, as the gradients of weights are, with the same bits at any
// thread count.
#pragma once

#include "core/engine.h"
#include "window/tiling.h"

namespace convkit::detail {

struct TileSum {
  /// Dense and of the compute type. The sum is added to it.
  View total;
  Tiling tiles;
  double cycles;
  /// Into how many independent slices the total can be cut.
  Index most_slices;
  Index scratch_bytes;
};

/// Adds slice `slice` of `slices` of the tile's terms to `sum`, which is laid out as the total.
using AddTile = FunctionRef<void(const Tile& tile, Index slice, Index slices, std::byte* sum,
                                 std::byte* scratch)>;

/// The tiles are dealt to a number of partial sums that depends on the sizes alone.
void sum_tiles(Engine& engine, const TileSum& job, AddTile add);

}  // namespace convkit::detail
