// Resizes and converts pictures of up to four channels, row by row. Only a few rows are ever held
// as floats, so it is one pass over memory whatever it does on the way.
#pragma once

#include <array>
#include <optional>

#include "math/separable_resampler.h"

namespace convkit::detail {

struct PixelMapping {
  struct Axis {
    /// The resized picture has `size` elements, from index `start` of the result on. It may reach
    /// beyond the result at either end, but must meet it.
    Index start = 0;
    Index size = 0;
    /// The rule's axis, or -1 to keep the axis as it is. Its taps must ascend.
    int rule_axis = -1;
  };
  /// A channel of the result is `bias + Σ gains[c] * x[c]`, and `fill` beside the picture.
  struct Channel {
    std::array<float, 4> gains = {};
    float bias = 0;
    float fill = 0;
  };

  Axis rows;
  Axis columns;
  std::array<Channel, 4> channels = {};
  /// A float result has this many channels. In a uint8 result, a single channel fills the first
  /// three, and a missing fourth is 255.
  Index channel_count = 0;
  /// The source's alpha, from 0 to 255, by which the first three channels are weighted where pixels
  /// are mixed. The colour of a transparent pixel then does not show.
  std::optional<Channel> alpha = {};
  /// Null, or a uint8 view with the result's shape, over which the fourth channel blends the
  /// others. It is the result itself or does not overlap it.
  const View* background = nullptr;
};

/// Both views are `[N, H, W, C]` with any strides, uint8 or float32, and not empty. Bytes round to
/// nearest and saturate.
void resample_pixels(Engine& engine, const ResamplingRule& rule, const PixelMapping& mapping,
                     const View& y, const View& x);

}  // namespace convkit::detail
