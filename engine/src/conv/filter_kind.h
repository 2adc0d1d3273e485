// Tells hand-made filters, whose results users compare and count with, from learnt ones.
#pragma once

#include <cstdint>

#include "window/filter.h"

namespace convkit::detail {

/// In rising order of what a filter demands of its sums.
enum class FilterKind : std::uint8_t {
  /// Its weights have both signs and many digits, so its sums are rounded in any algorithm.
  learnt,
  /// Its weights have one sign. A direct sum then has exact zeros and signs.
  averaging,
  /// Its weights are whole numbers, short binary fractions, or one number with both signs. A
  /// direct sum of a mask is then exact.
  counting,
};

/// The kind of the weights in a float view, judged by the first few thousand that are not 0.
FilterKind kind_of_weights(const Engine& engine, const View& weights);

/// The most demanding kind among a filter's output channels.
FilterKind kind_of(const Engine& engine, const Filter& filter);

/// Whether every output channel of a filter counts.
bool only_counts(const Engine& engine, const Filter& filter);

/// Estimates the magnitude of an input whose sums would be as large as the filter's bias.
double input_like_bias(const Engine& engine, const Filter& filter);

}  // namespace convkit::detail
