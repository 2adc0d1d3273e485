// Winograd's minimal filtering, for kernels of any size on 1, 2 or 3 axes.
#pragma once

#include <memory>

#include "conv/winograd_plan.h"
#include "window/filter.h"

namespace convkit::detail {

/// Returns null if Winograd can run the convolution, and otherwise the reason why not.
const char* winograd_declines(const Filter& filter, const Window& window);

/// Returns the number of points per axis that has the lowest estimated time. That time is
/// infinite if the packed weights of every choice take more than `most_bytes`.
TransformChoice best_winograd(const Engine& engine, const Filter& filter, const Window& window,
                              Index batch, double most_bytes = kMostTransformedBytes);

std::unique_ptr<Convolver> pack_winograd(Engine& engine, const Filter& filter, const Window& window,
                                         WinogradPoints points);

/// Adds the weight gradient to the dense `dw` and returns true, or does nothing and returns false
/// if Winograd is not estimated to be faster or would spoil what a direct sum gets right. The
/// window must not be transposed, and the images must be ready.
bool add_winograd_gradient(Engine& engine, const Window& window, const View& x, const View& dy,
                           const View& dw);

}  // namespace convkit::detail
