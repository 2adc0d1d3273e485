// What the FFT does for a guard, on a pair of tiles that share one complex transform.
//
// A tile is too large to hand to the direct algorithm because some of its windows are quiet. The
// inputs that are too loud for those windows lie outside them, so the FFT runs again with these
// inputs as zeros. Each such round serves the windows of one range of magnitudes.
#pragma once

#include <span>

#include "conv/guard.h"
#include "kernels/element_op.h"
#include "kernels/magnitudes.h"

namespace convkit::detail {

/// The layout of two tiles in scratch memory, as a real and an imaginary part.
struct TilePair {
  /// The elements of a pair, or a number.
  struct Source {
    Source(const std::byte* data) : data(data) {}
    Source(double number) : number(number) {}

    const std::byte* data = nullptr;
    double number = 0;
  };

  /// The first tile of the pair at `data`, and all of that pair as a vector.
  [[nodiscard]] View tile_at(std::byte* data) const;
  [[nodiscard]] View both_at(std::byte* data) const;
  /// The places in a pair that hold the results of `outputs`, which is its tile number `part`.
  [[nodiscard]] View results_at(std::byte* data, Index part, const Window& window,
                                const Tile& outputs) const;
  /// `to = op(a, b, c)` on whole pairs, less their last `skipped` elements.
  void map(const Engine& engine, std::byte* to, ElementOp op, Source a, Source b = 0.0,
           Source c = 0.0, Index skipped = 0) const;

  DType type;
  Extent shape;
  /// The distance from the first tile to the second.
  Index part_bytes;
};

/// The largest input magnitude in each window of a pair of tiles.
class WindowPeaks {
 public:
  /// `memory` has room for a pair. So has `spare` wherever a function takes it.
  WindowPeaks(const Engine& engine, const TilePair& pair, const Window& window,
              std::span<const Tile> tiles, std::byte* memory);

  /// Takes in one input channel, and overwrites it.
  void add(std::byte* channel);
  /// Ends the channels. The guard then doubts the windows that no transform can serve.
  void finish(Guard& guard, std::byte* spare);

  /// The largest peak that is at most `limit`, or -1 if there is none.
  [[nodiscard]] double largest_up_to(double limit, std::byte* spare) const;
  /// Sets `mask` to 1 for the windows whose peak is at most `limit`, and to 0 for the others.
  void select_up_to(double limit, std::byte* mask) const;
  [[nodiscard]] std::byte* data() const { return peaks_; }

 private:
  [[nodiscard]] Magnitudes measure(std::byte* data) const;

  const Engine& engine_;
  const TilePair& pair_;
  const Window& window_;
  std::span<const Tile> tiles_;
  std::byte* peaks_;
};

/// Doubts the outputs of `tile` at which `numbers`, of the tile's extent, has a magnitude that is
/// not in `[low, high]`.
void doubt_outside(const Engine& engine, Guard& guard, const Tile& tile, const View& numbers,
                   double low, double high);

}  // namespace convkit::detail
