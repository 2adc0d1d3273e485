// What batch, group and layer normalisation share: the statistics, their use, and the gradient.
//
// A tensor is seen as planes, one for each item and channel. Every pass over its elements either
// sums planes or applies coefficients by plane; the rest is arithmetic on one number a plane.
#pragma once

#include <span>

#include "math/map.h"

namespace convkit::detail {

/// A `weight` or `bias` has a number for each channel, and is absent if its `data` is null.
struct Affine {
  View weight = {};
  View bias = {};
  double epsilon = 1e-5;
};

/// Which elements share a mean and a variance.
struct Grouping {
  /// These two take `x` as `[N, spatial…, C]`.
  static Grouping by_channel(const View& x);
  static Grouping by_group(const View& x, Index groups);
  /// Its planes have one channel, so it takes no weight or bias.
  static Grouping by_layer(const View& x, std::size_t first_axis);

  /// The tensor's shape, with size 1 along the axes of a plane.
  Shape planes;
  Index items = 0;
  Index positions = 0;
  Index channels = 0;
  Index groups = 0;
  bool across_items = false;

  /// How many means there are.
  [[nodiscard]] Index count() const { return across_items ? groups : items * groups; }
  /// How many elements share one.
  [[nodiscard]] Index population() const {
    return (across_items ? items : 1) * positions * (channels / groups);
  }
};

/// `count()` of each.
struct Moments {
  double* mean;
  double* variance;
};

/// The variance is the biased one. `x` is not empty.
void measure(Engine& engine, const Grouping& grouping, const View& x, Moments moments);

/// Normalises `x` into `y`, and then applies the steps of `after`, at most `kMaxSteps - 2`.
void standardize(Engine& engine, const Grouping& grouping, const View& y, const View& x,
                 Moments moments, const Affine& affine, std::span<const Step> after = {});

/// A view whose `data` is null is not wanted. `input` may be the very view that `dy` is.
struct NormGradients {
  View input = {};
  View weight = {};
  View bias = {};
};

/// `measured` says that the moments are those of `x`, and so depend on it.
void standardize_backward(Engine& engine, const Grouping& grouping, const NormGradients& gradients,
                          const View& dy, const View& x, Moments moments, const Affine& affine,
                          bool measured);

}  // namespace convkit::detail
