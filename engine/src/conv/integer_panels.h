// Packs 8-bit weights as the integer kernels read them.
#pragma once

#include <vector>

#include "core/buffer.h"
#include "kernels/integer_product.h"
#include "window/filter.h"

namespace convkit::detail {

/// An int8 or uint8 weight with the axes of `Filter::weight`, and the int32 zero point of each
/// output, as `[groups, outputs]`.
struct IntegerFilter {
  Filter filter;
  View zero_points;
};

/// Copies the weight less its zero points into `to`, which is float32 and has its shape.
void copy_levels(Engine& engine, const View& to, const IntegerFilter& given);

/// Estimates the extra steps that kernels which add pairs would take, as a share of the usual ones.
double share_of_extra_steps(const IntegerFilter& given, Index lanes);

/// One matrix for each group and stride phase. An ordinary window has one phase, with all its taps.
struct IntegerPanels {
  struct Phase {
    /// The taps on each axis. Tap `t` of the kernel is the phase's tap `t / period`.
    std::array<Index, kAxes> taps;
    Offset steps;
    /// `[groups, panels, steps, panel, depth]`. With `zero_points`, each group has one more panel,
    /// whose first column holds ones.
    Buffer weights;
    Index group_bytes;
    /// For kernels that multiply bytes: the sum of each output's levels.
    Buffer column_sums;
    /// For kernels that add pairs: the lists of `IntegerGemm`, over all the vectors of `weights`.
    std::vector<Offset> extra_starts;
    std::vector<Offset> extra_offsets;
    std::vector<std::int8_t> extra_weights;
  };

  IntegerPanels(Engine& engine, const IntegerKernels& kernels, const IntegerFilter& given,
                const Window& window);

  /// The phase that holds the tap with these indices.
  [[nodiscard]] const Phase& phase_of(const std::array<Index, kAxes>& tap) const;

  const IntegerKernels& kernels;
  Index groups;
  Index inputs;
  Index outputs;
  std::array<Index, kAxes> periods = {1, 1, 1};
  std::vector<Phase> phases;
  /// Empty if the packed weights are the levels. Where those need 9 bits, the weights are packed
  /// as they are, and these are left to subtract.
  std::vector<std::int32_t> zero_points;
};

}  // namespace convkit::detail
