// Convolution by the fast Fourier transform, for very large kernels on 1, 2 or 3 axes.
//
// The image is cut into overlapping tiles whose sides are powers of two (overlap-save). Since the
// kernel is real, one complex transform serves two tiles: one as its real part, and the other as
// its imaginary part.
#pragma once

#include <memory>

#include "conv/transform.h"
#include "window/filter.h"

namespace convkit::detail {

/// Returns null if the algorithm can run the convolution, and otherwise the reason why not.
const char* fft_declines(const Window& window);

/// Chooses the tile, as the base-2 logarithm of each side. The time includes that of transforming
/// the weights. `type` is the one that the transforms compute in.
TransformChoice best_fft(const Engine& engine, const Filter& filter, const Window& window,
                         Index batch, double most_bytes, DType type);

/// Unless there is an epilogue, the convolver takes images of any strides and float type.
std::unique_ptr<Convolver> pack_fft(Engine& engine, const Filter& filter, const Window& window,
                                    TransformSizes sizes, DType type);

}  // namespace convkit::detail
