#pragma once

#include <optional>

#include "kernels/table.h"
#include "math/separable_resampler.h"
#include "math/staging_buffer.h"

namespace convkit::detail {

/// Where a resized picture lies along one axis of the result.
struct PixelAxis {
  /// It has `size` elements, from index `start` of the result on. It may reach beyond the result at
  /// either end, but must meet it.
  Index start = 0;
  Index size = 0;
  /// The rule's axis, or -1 to keep the axis as it is. Its taps must ascend.
  int rule_axis = -1;
};

/// The taps of the visible outputs of one axis, as `LineFilter` takes them.
class TapTable {
 public:
  TapTable(Engine& engine, const ResamplingRule& rule, const PixelAxis& axis, Index inputs,
           Index outputs);

  [[nodiscard]] float& weight(Offset j, Offset tap) const {
    return weights[(j & ~3) * width + (tap & ~1) * 4 + (j & 3) * 2 + (tap & 1)];
  }

  const Offset begin;
  const Offset count;

 private:
  Scratch firsts_;
  std::optional<Scratch> weights_;

 public:
  /// It counts from `source_begin`, the first input that any output needs.
  Index* const first;
  float* weights = nullptr;
  Offset width = 0;
  Index source_begin = 0;
  Offset source_count = 0;
};

}  // namespace convkit::detail
