// A matrix of quantised weights that float rows are multiplied by. It stays at 4 or 8 bits in
// memory, and each task expands the piece that it multiplies.
#pragma once

#include "core/buffer.h"
#include "core/view.h"

namespace convkit::detail {

class Engine;

class CompactMatrix {
 public:
  /// `levels` is int8 or uint8, and `[depth, columns]`. The scales and the zero points broadcast to
  /// `[blocks, columns]`, where each block is `block` rows.
  CompactMatrix(Engine& engine, const View& levels, const View& scales, const View& zero_points,
                Index block);

  /// `y = x · matrix`, for float32 `[rows, depth]` and `[rows, columns]`. The columns of `y` are
  /// adjacent.
  void multiply(Engine& engine, const View& y, const View& x) const;

 private:
  Index depth_;
  Index block_;
  /// Whether a byte holds two levels.
  bool has_nibbles_ = false;
  /// The levels less the lowest, as `[strips, depth, width]` or with half that depth.
  Buffer levels_;
  /// Both are `[blocks, strips * width]`, or have one row for all the blocks.
  Buffer scales_;
  Buffer zero_points_;
};

}  // namespace convkit::detail
