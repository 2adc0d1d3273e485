// Which rows of its input a stretch of a primitive's result needs, and how to compute that stretch
// alone. A row is a slice across one axis: a sample, a row of pixels or a slice of a volume.
#pragma once

#include <vector>

#include "primitives/image_layout.h"
#include "primitives/post_ops.h"

namespace convkit::detail {

/// The length of a value whose end is not known yet.
inline constexpr Index kEndless = Index{1} << 60;

/// Row `o` of the result reads rows `(o * in + low) / out` to `(o * in + high) / out`, rounded
/// down, of the input `main`. Any other input that is cut gives its own row `o`.
struct Reach {
  enum class Kind : std::uint8_t { plain, pad, slice, resize, concat, recurrent };

  Kind kind = Kind::plain;
  std::size_t main = 0;
  /// The result's axis.
  std::size_t axis = 0;
  Index in = 1;
  Index out = 1;
  Index low = 0;
  Index high = 0;
  /// How many rows at the input's start, and at its end, the padding there reads.
  Index head = 0;
  Index tail = 0;
  /// A stretch starts and ends on a multiple of this.
  Index unit = 1;
  /// Attributes that an exporter may have computed from the length, and that every row depends on.
  std::vector<double> numbers = {};

  /// How many rows of the result follow from the first `rows` of an input that goes on.
  [[nodiscard]] Index known(Index rows) const;
  [[nodiscard]] Index first_read(Index row) const { return floor_div(row * in + low, out); }
  [[nodiscard]] Index last_read(Index row) const { return floor_div(row * in + high, out); }
  bool operator==(const Reach&) const = default;
};

/// What a primitive's `reach` rule reads and fills in.
class ReachFinder {
 public:
  /// `axes` has, for each input, the axis along which it arrives, or `kNoAxis` for a constant. At
  /// least one arrives. A constant that must be cut like the result gets its axis there too.
  ReachFinder(Views inputs, const Shape& shape, std::span<std::size_t> axes);

  /// The shape of the main input.
  [[nodiscard]] const Shape& input() const { return inputs[reach.main].shape; }
  /// Whether the main input's axis is among those whose bits are set.
  [[nodiscard]] bool has(unsigned bits) const { return (bits >> from & 1U) != 0; }
  [[nodiscard]] unsigned bit_of(Index axis) const {
    return 1U << resolve_axis(axis, input().size());
  }
  /// Whether the first input arrives in rows, and no other before `end` does.
  [[nodiscard]] bool first_alone(std::size_t end = SIZE_MAX) const;
  /// Adds to `Reach::numbers`.
  void note(double number, const PostOps& steps);
  void set_ratio(Index in, Index out);

  // These are whole rules, and return whether there is a reach.

  /// Lines up the inputs from `first` on with the result, as broadcasting does.
  bool align(std::size_t first);
  bool broadcasts();
  /// For a primitive that works along the axes whose bits are set, and may drop them.
  bool acts_on(unsigned bits);
  bool slides(const Geometry& geometry);

  Views inputs;
  /// Of the result.
  const Shape& shape;
  std::span<std::size_t> axes;
  /// The main input's axis.
  std::size_t from;
  Reach reach;
};

/// Where the views of a main input and of a result lie in the whole values.
struct Band {
  const Reach& reach;
  Index first_input;
  Index first_output;
  /// The whole lengths, or `kEndless`.
  Index inputs;
  Index outputs;
};

/// The place in a `Window` of an image's `axis`, or `kAxes` for its batch axis.
std::size_t window_axis(const Geometry& geometry, std::size_t axis);
/// Gives a window the padding of one band. `most_after` bounds the padding at its end.
void narrow_window(Geometry& geometry, const Band& band, Views inputs, Views outputs,
                   Index most_after = kEndless);

}  // namespace convkit::detail
