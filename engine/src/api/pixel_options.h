// What the two directions between pictures and tensors share: channels, sizes and their checks.
#pragma once

#include <string_view>

#include "convkit/pixels.h"
#include "math/pixel_resampler.h"
#include "math/resample.h"
#include "primitives/primitive.h"

namespace convkit::detail::pixels {

/// A letter for each channel, where `y` is gray.
using Letters = std::string_view;

Letters letters_of(PixelFormat format);
/// The channels of `name`, which has `count` of them, as `option` gives or implies them.
Letters letters_of(PixelFormat format, const char* option, Index count, const char* name);
/// The channel `wanted` as a sum of the channels `given`, in pixel values.
PixelMapping::Channel mix(char wanted, Letters given);
/// The entry of `mean` or `std` for channel `c` of `count`.
double statistic(const std::vector<double>& values, const char* name, std::size_t c,
                 std::size_t count, double otherwise);
float finite(double value);
void check_size(const Dims& size, const char* name, Index least);
/// A uint8 `[H, W, C]` argument, with a batch axis.
View picture_of(const Tensor& tensor, const char* name);
/// A tape takes the result for a constant, as it does that of any step through integers.
void refuse_tracing(Inputs inputs);
PixelPlacement place(const Dims& from, const Dims& size, Fit fit);
bool mixes_pixels(ResizeMode mode);
void set_axes(PixelMapping& mapping, const Shape& from, const PixelPlacement& at);
void convert(Engine& engine, const Resampling& how, const PixelPlacement& at, PixelMapping& mapping,
             const View& y, const View& x);

}  // namespace convkit::detail::pixels
