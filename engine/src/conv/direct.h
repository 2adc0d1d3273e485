// The 'direct' algorithm. It is an implicit matrix product, or the depthwise kernel if each channel
// is its own group.
#pragma once

#include <memory>

#include "conv/product.h"

namespace convkit::detail {

/// A convolver that can also compute a single tile, which lets a task fuse two convolutions.
class Direct : public Convolver {
 public:
  [[nodiscard]] virtual Index scratch_bytes() const = 0;
  virtual void run_tile(const Engine& engine, const Window& window, const Image& x, const Image& y,
                        const Tile& tile, Range outputs, std::byte* scratch) const = 0;
};

/// Whether a depthwise filter with too few channels to fill a vector, as on a grey or RGB picture,
/// can instead be vectorised along the rows of these images.
bool wants_rows(const Engine& engine, const Filter& filter, const Window& window, const View& x,
                const View& y);

std::unique_ptr<Direct> pack_direct(Engine& engine, const Filter& filter, const Window& window,
                                    bool rows = false);

/// Estimates the cycles that the direct algorithm takes.
double direct_cycles(const Engine& engine, const Filter& filter, const Window& window, Index batch);

/// Runs `first` and then the 1×1 convolution `second`, tile by tile. The images must be ready, and
/// the intermediate result has `middle` channels.
void run_fused(Engine& engine, const Window& window, const Direct& first, const Direct& second,
               Index middle, const View& x, const View& y);

}  // namespace convkit::detail
