// Which rows of its input a stretch of a primitive's result needs, and how to compute that stretch
// alone. A row is a slice across one axis: a sample, a row of pixels or a slice of a volume.
#pragma once

#include <vector>

#include "primitives/primitive.h"

namespace convkit::detail {

/// The length of a value whose end is not known yet.
inline constexpr Index kEndless = Index{1} << 60;

/// Row `o` of the result reads rows `(o * in + low) / out` to `(o * in + high) / out`, rounded
/// down, of the input `main`. Any other input that is cut gives its own row `o`.
struct Reach {
  enum class Kind : std::uint8_t { plain, conv, pool, pad, slice, resize, concat, recurrent };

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

/// `axes` has, for each input, the axis along which it arrives, or `kNoAxis` for a constant. At
/// least one arrives. A constant that must be cut like the result gets its axis there too. Returns
/// nothing if a row of the result, of `shape`, can depend on all of them.
std::optional<Reach> reach_of(const Primitive& primitive, Views inputs, const Shape& shape,
                              std::span<std::size_t> axes);

/// Where the views of a main input and of a result lie in the whole values.
struct Band {
  Index first_input;
  Index first_output;
  /// The whole lengths, or `kEndless`.
  Index inputs;
  Index outputs;
};

/// Computes one band of the result, from the rows that `reach` names. It changes `own`, which is a
/// copy of the primitive.
void eval_band(Engine& engine, Primitive& own, const Reach& reach, const Band& band, Views inputs,
               Views outputs);

}  // namespace convkit::detail
