// Runs several window operators band by band, so that the results between them stay in cache.
#pragma once

#include <span>

#include "core/engine.h"
#include "window/region.h"

namespace convkit::detail {

/// One operator of a chain. Its window must not be transposed.
struct Link {
  Window window;
  /// Those of its output.
  Index channels = 0;
  Epilogue epilogue = {};
};

inline constexpr std::size_t kMostLinks = 4;

/// Computes all the channels of `tile` for one link. The result must not depend on the tiles.
using ComputeLink = FunctionRef<void(std::size_t link, const Image& x, const Image& y,
                                     const Tile& tile, std::byte* scratch)>;

/// Each thread moves down the image and keeps the rows that its next band reads again, so only the
/// halo between two threads is computed twice. The threads join once, at the end. `y` must be ready
/// and not empty. An `x` that is not ready is staged, band by band too.
void run_chain(Engine& engine, std::span<const Link> links, const View& x, const View& y,
               double cycles, Index scratch_bytes, ComputeLink compute);

}  // namespace convkit::detail
