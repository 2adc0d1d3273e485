// Keeps a transform's rounding errors from outputs that a direct sum would get right.
//
// Winograd and the FFT compute a tile of outputs together, so each output's error is relative to
// the largest input of the whole tile, and one NaN spoils all of it. Their tasks therefore hold
// that largest input against each window of the tile. They note the outputs that are in doubt, and
// the direct algorithm then computes those again.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "conv/filter_kind.h"
#include "core/engine.h"
#include "window/tiling.h"

namespace convkit::detail {

/// A row of windows along one axis. Window `i` holds the pixels `first + (i * stride + t) * step`
/// for each `t` below `length`. The row is repeated on `ways` neighbouring pixels.
struct WindowRow {
  Index first;
  Index step;
  Index length;
  Index stride;
  Index count;
  Index ways = 1;
};

/// Whether each output of a window has a tap on the input, as `Guard::accepts` assumes.
bool reaches_input_everywhere(const Window& window);

class Guard {
 public:
  /// A window is safe from inputs of up to this many times its own largest. A single one that large
  /// then adds a relative error of about 4e-5.
  static constexpr double kMostRatio = 128;

  /// Guards the outputs `y`. Every window counts as holding an input of at least `least_input`.
  Guard(Engine& engine, const View& y, FilterKind kind, double least_input);

  [[nodiscard]] FilterKind kind() const { return kind_; }
  /// Larger inputs could overflow in a transform.
  [[nodiscard]] double largest_input() const { return largest_input_; }
  /// Whether inputs up to the magnitude `peak` are safe beside any window.
  [[nodiscard]] bool is_harmless(double peak) const { return peak <= harmless_; }
  /// Whether they are safe beside these windows of `x`, which is an image with a batch of one.
  [[nodiscard]] bool accepts(const View& x, const std::array<WindowRow, kAxes>& windows,
                             double peak) const;

  /// Notes that all the channels of an output pixel are in doubt. Tasks may call it at once.
  void doubt(const Extent& pixel);
  /// Visits tiles that cover the outputs in doubt, and forgets those.
  void take_doubts(FunctionRef<void(const Tile&)> visit);

 private:
  using Word = std::uint32_t;

  [[nodiscard]] Word* word_of(const Extent& pixel) const;
  [[nodiscard]] bool is_in_doubt(const Extent& pixel) const;
  [[nodiscard]] Tile tile_from(const Extent& first) const;

  const Engine& engine_;
  FilterKind kind_;
  double largest_input_;
  double harmless_;
  Extent size_;
  /// Each output pixel has a bit, and each row starts a new word.
  Index row_words_;
  Temporary bits_;
  std::atomic<bool> has_doubts_ = false;
};

/// A convolver that computes tiles of outputs together.
class Transform : public Convolver {
 public:
  void run(Engine& engine, const Window& window, const View& x, const View& y,
           Epilogue epilogue) const final {
    run_guarded(engine, window, x, y, epilogue, nullptr);
  }
  /// `guard` may be null.
  virtual void run_guarded(Engine& engine, const Window& window, const View& x, const View& y,
                           Epilogue epilogue, Guard* guard) const = 0;
};

}  // namespace convkit::detail
