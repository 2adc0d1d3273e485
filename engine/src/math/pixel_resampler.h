// Resizes and converts pictures of up to four channels, row by row. Only a few rows are ever held
// as floats, so it is one pass over memory whatever it does on the way.
#pragma once

#include <array>
#include <optional>

#include "kernels/copy.h"
#include "kernels/pixels.h"
#include "math/tap_table.h"
#include "window/tiling.h"

namespace convkit::detail {

struct PixelMapping {
  /// A channel of the result is `bias + Σ gains[c] * x[c]`, and `fill` beside the picture.
  struct Channel {
    std::array<float, 4> gains = {};
    float bias = 0;
    float fill = 0;
  };

  PixelAxis rows;
  PixelAxis columns;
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
class PixelResampler {
 public:
  PixelResampler(Engine& engine, const ResamplingRule& rule, const PixelMapping& mapping,
                 const View& y, const View& x);

  /// Makes all of `y`.
  void run(Engine& engine) const;
  /// Makes a `band` of the rows of one image on this thread. With `to` or `from`, that memory
  /// stands for `y` or `x`, from the first row on that this call writes or reads. Rows must then
  /// keep their size in `from`.
  void run_rows(Index image, Range band, std::byte* scratch, std::byte* to = nullptr,
                std::byte* from = nullptr) const;
  [[nodiscard]] Index scratch_bytes() const { return scratch_bytes_; }

 private:
  class Band;

  const PixelKernels& kernels_;
  const CopyKernels& copies_;
  PixelMapping mapping_;
  View y_;
  View x_;
  TapTable rows_;
  TapTable columns_;
  Offset width_ = static_cast<Offset>(y_.shape[2]);
  Offset lines_ = static_cast<Offset>(mapping_.channel_count);
  static constexpr Offset kOpacityLine = 8;
  static constexpr Offset kRingLine = 9;
  bool filters_ = mapping_.columns.rule_axis >= 0;
  /// How many filtered rows are kept for the rows below, or 0 if the sum comes first.
  Offset ring_rows_ = filters_ && mapping_.rows.size > x_.shape[1] ? rows_.width : 0;
  /// With alpha, a line of the summed opacities follows the channels.
  Offset ring_lines_ = lines_ + (mapping_.alpha ? 1 : 0);
  // A thread's scratch memory holds four lines of the result, one of 4-byte pixels, three of the
  // background, one of opacities, the ring, three lines of the source, the number of each row in
  // the ring, and the taps.
  Offset pitch_ = static_cast<Offset>(round_up(width_, kLineUnit) + kLineUnit);
  Index source_floats_ = round_up(Index{columns_.source_count} + columns_.width, kLineUnit);
  Index floats_ = Index{pitch_} * (kRingLine + ring_rows_ * ring_lines_) + 3 * source_floats_;
  Index scratch_bytes_ =
      4 * floats_ + Index{sizeof(Offset)} * ring_rows_ + Index{sizeof(RowTap)} * 4 * rows_.width;
};

}  // namespace convkit::detail
