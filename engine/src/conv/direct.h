// The 'direct' algorithm: an implicit matrix product, or a depthwise where each channel is its own
// group.
#pragma once

#include <memory>

#include "conv/product.h"

namespace convkit::detail {

/// A convolver that a task can run on one tile, which is how a separable convolution is fused.
class Direct : public Convolver {
 public:
  [[nodiscard]] virtual Index scratch_bytes() const = 0;
  virtual void run_tile(const Engine& engine, const Window& window, const Image& x, const Image& y,
                        const Tile& tile, Range outputs, std::byte* scratch) const = 0;
};

/// Whether a depthwise filter with too few channels for a vector, as on a grey or RGB picture, can
/// be swept along the rows of these images.
bool wants_rows(const Engine& engine, const Filter& filter, const Window& window, const View& x,
                const View& y);

std::unique_ptr<Direct> pack_direct(Engine& engine, const Filter& filter, const Window& window,
                                    bool rows = false);

/// About how many cycles it takes.
double direct_cycles(const Engine& engine, const Filter& filter, const Window& window, Index batch);

/// `first`, then the 1×1 `second`, on ready images with `middle` channels between them.
void run_fused(Engine& engine, const Window& window, const Direct& first, const Direct& second,
               Index middle, const View& x, const View& y);

}  // namespace convkit::detail
