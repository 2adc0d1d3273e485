// A fast path for a transposed convolution with few output channels.
//
// Each input pixel produces a block of outputs, so the operator is a 1×1 convolution followed by
// depth-to-space. Treating the taps as extra channels fills the vectors, and reads the input once
// instead of once per tap. A kernel that is longer than its stride gives several blocks for each
// pixel, which overlap and are added.
#pragma once

#include <memory>

#include "window/filter.h"

namespace convkit::detail {

bool wants_blocks(const Filter& filter, const Window& window);

std::unique_ptr<Convolver> pack_blocks(Engine& engine, const Filter& filter, const Window& window);

}  // namespace convkit::detail
