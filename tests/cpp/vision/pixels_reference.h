// What fromPixels, toPixels and resize should give, before rounding and with the channels last.
#pragma once

#include "convkit/pixels.h"
#include "support/tensors.h"

namespace convkit::test {

std::int64_t channel_count(PixelFormat format);

/// `x` is `[N, H, W, C]`.
Values reference_resize(const Tensor& x, const Dims& size, ResizeMode mode, bool antialias);
/// These need the options' `size`, `order` and `channels`.
Values reference_from_pixels(const Tensor& image, const FromPixelsOptions& options);
Values reference_to_pixels(const Tensor& x, const ToPixelsOptions& options);

}  // namespace convkit::test
