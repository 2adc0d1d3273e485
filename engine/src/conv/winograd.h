// Winograd's minimal filtering, for kernels of any size on 1, 2 or 3 axes.
#pragma once

#include <memory>

#include "window/filter.h"

namespace convkit::detail {

/// Null if it serves the convolution, else the reason why not.
const char* winograd_declines(const Filter& filter, const Window& window);

struct WinogradChoice {
  int points;
  double cycles;
};
/// The number of points with the least estimated time.
WinogradChoice best_winograd(const Engine& engine, const Filter& filter, const Window& window,
                             Index batch);

std::unique_ptr<Convolver> pack_winograd(Engine& engine, const Filter& filter, const Window& window,
                                         int points);

/// Adds the weights' gradient to the dense `dw` and returns true, if Winograd promises a gain on
/// it. The window is not transposed, and the images are ready.
bool add_winograd_gradient(Engine& engine, const Window& window, const View& x, const View& dy,
                           const View& dw);

}  // namespace convkit::detail
