// Separable maps between views, given as a rule for each axis: the one algorithm behind resizing
// and padding, and their adjoints.
#pragma once

#include <bitset>

#include "core/function_ref.h"
#include "core/view.h"

namespace convkit::detail {

class Engine;

using EmitTap = FunctionRef<void(Index source, double weight)>;

struct ResamplingRule {
  /// The axes that it changes. The others have one size in both views.
  std::bitset<Dims::kCapacity> axes;
  /// Emits the inputs along `axis` that output `index` sums, and their weights.
  FunctionRef<void(std::size_t axis, Index index, EmitTap emit)> taps;
};

/// Applies a rule with one tap for each output, and ignores the weights. It takes a single pass,
/// for any type.
void resample_nearest(Engine& engine, const ResamplingRule& rule, const View& y, const View& x);

/// Makes one pass for each axis, in floats, and rounds an integer result to nearest. Pictures of
/// uint8 take a single pass, for which each output's taps must ascend. With `adjoint`, `x` has the
/// shape of the rule's outputs, and `y` that of its inputs.
void resample_weighted(Engine& engine, const ResamplingRule& rule, const View& y, const View& x,
                       bool adjoint);

}  // namespace convkit::detail
