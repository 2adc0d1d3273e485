// The 'direct' algorithm. It is an implicit matrix product, or the depthwise kernel if each channel
// is its own group.
#pragma once

#include <memory>

#include "conv/product.h"

namespace convkit::detail {

/// A convolver that can also compute a single tile, as a link of a chain does.
class Direct : public Convolver {
 public:
  [[nodiscard]] virtual Index scratch_bytes() const = 0;
  /// Null unless it runs the depthwise kernel.
  [[nodiscard]] virtual const Channelwise* channelwise() const { return nullptr; }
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

/// Whether the direct algorithm gives the same bits on any tiles, as a link of a chain must.
bool is_tileable(const Engine& engine, const Filter& filter, const Window& window);

}  // namespace convkit::detail
