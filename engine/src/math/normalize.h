// The normalisations over views of float types. `y` has the shape of `x`, and may be that very
// view. A `weight` or `bias` whose `data` is null is absent.
#pragma once

#include "core/view.h"

namespace convkit::detail {

class Engine;

struct Affine {
  View weight = {};
  View bias = {};
  double epsilon = 1e-5;
};

// These two see `x` as `[N, spatial…, C]`, and their other views as `[C]`. Pass a channels-first
// tensor as a permuted view.

/// Group normalisation; instance normalisation where `groups` is C.
void normalize_groups(Engine& engine, const View& y, const View& x, Index groups,
                      const Affine& affine);
/// `x / (bias + alpha / size * Σ x²)^beta`, summed over `size` channels around each, the odd one
/// after. Here `y` does not overlap `x`.
void normalize_locally(Engine& engine, const View& y, const View& x, Index size, double alpha,
                       double beta, double bias);

/// Layer normalisation over the axes from `first_axis` on. `weight` and `bias` broadcast to `x`.
void normalize_layers(Engine& engine, const View& y, const View& x, std::size_t first_axis,
                      const Affine& affine);

}  // namespace convkit::detail
