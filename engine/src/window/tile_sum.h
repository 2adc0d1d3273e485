// Sums a contribution from each tile of an image, as weight gradients do. The result has the same
// bits at any thread count.
#pragma once

#include "core/engine.h"
#include "window/tiling.h"

namespace convkit::detail {

struct TileSum {
  /// The sum is added to this view, which must be dense and of the compute type.
  View total;
  Tiling tiles;
  double cycles;
  /// The most slices into which `total` can be split for different threads.
  Index most_slices;
  Index scratch_bytes;
};

/// Adds one tile's contribution to `sum`, which is laid out like `TileSum::total`. It writes only
/// slice number `slice` out of `slices`.
using AddTile = FunctionRef<void(const Tile& tile, Index slice, Index slices, std::byte* sum,
                                 std::byte* scratch)>;

/// Divides the tiles among partial sums, and then adds those in order. The number of partial sums
/// depends only on the sizes.
void sum_tiles(Engine& engine, const TileSum& job, AddTile add);

}  // namespace convkit::detail
