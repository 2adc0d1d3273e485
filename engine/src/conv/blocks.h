// A transposed convolution whose windows tile the output, with few output channels.
//
// Each input pixel gives one block of outputs, so the whole is a 1×1 convolution with a block's
// taps as further channels. That fills the vectors, and reads the input once rather than once a
// tap.
#pragma once

#include <memory>

#include "window/filter.h"

namespace convkit::detail {

bool wants_blocks(const Filter& filter, const Window& window);

std::unique_ptr<Convolver> pack_blocks(Engine& engine, const Filter& filter);

}  // namespace convkit::detail
