// Hands a convolution of 8-bit images to the back end.
#pragma once

#include "conv/integer_panels.h"
#include "window/integer_call.h"

namespace convkit::detail {

/// Packs the weights with the scales of `call`, which rounds its sums to bytes once. It returns
/// null unless the back end gives the very bytes that the engine's kernels do.
std::unique_ptr<Convolver> pack_for_backend(Engine& engine, const IntegerFilter& given,
                                            const IntegerCall& call);

void run_on_backend(Engine& engine, const Convolver& packed, const IntegerCall& call);

}  // namespace convkit::detail
