// Pictures in the C API.
#include "convkit/pixels.h"

#include <algorithm>
#include <array>

#include "call.h"

using namespace convkit;
using namespace convkit::c;

namespace {

Fit fit_of(convkit_fit fit) { return enum_of(fit, Fit::cover, "fit"); }

/// The options that both directions have. Zero leaves the C++ default.
template <class Options>
Options pixel_options(const convkit_pixel_options& given) {
  constexpr std::array kModes = {ResizeMode::linear, ResizeMode::nearest, ResizeMode::nearest_exact,
                                 ResizeMode::cubic};
  Options options;
  options.layout = layout_of(given.layout);
  options.order = enum_of(given.order, PixelFormat::gray, "order");
  if (given.channels != 0)
    options.channels = enum_of(given.channels, PixelFormat::gray, "channels");
  options.mode = kModes[in_range(given.mode, CONVKIT_RESIZE_CUBIC, "mode")];
  options.antialias = given.antialias != 0;
  if (given.height != 0 || given.width != 0) options.size = {given.height, given.width};
  if (given.scale != 0) options.scale = given.scale;
  const auto mean = array_of(given.mean, given.mean_count, "mean");
  const auto deviation = array_of(given.std, given.std_count, "std");
  if (given.mean != nullptr && mean.empty()) misuse("mean is given, but mean_count is 0");
  if (given.std != nullptr && deviation.empty()) misuse("std is given, but std_count is 0");
  options.mean.assign(mean.begin(), mean.end());
  options.std.assign(deviation.begin(), deviation.end());
  return options;
}

Crop crop_of(const convkit_crop& crop) {
  return {{crop.center_x, crop.center_y}, {crop.height, crop.width}, crop.angle};
}

FromPixelsOptions reading_options(const convkit_pixel_options& given) {
  refuse_if(given.background != nullptr, "background");
  auto options = pixel_options<FromPixelsOptions>(given);
  options.fit = fit_of(given.fit);
  options.fill = given.fill;
  options.out = optional_tensor(given.out);
  if (given.crop != nullptr) options.crop = crop_of(*given.crop);
  return options;
}

}  // namespace

convkit_status convkit_from_pixels(convkit_context* context, const convkit_tensor* picture,
                                   const convkit_pixel_options* options, convkit_tensor** result) {
  const convkit_pixel_options given = or_defaults(options);
  return compute(__func__, given.out, result, [&] {
    return from_pixels(tensor_of(picture, "picture"), reading_options(given), context_of(context));
  });
}

convkit_status convkit_from_yuv(convkit_context* context, const convkit_yuv_frame* frame,
                                const convkit_pixel_options* options, convkit_tensor** result) {
  const convkit_pixel_options given = or_defaults(options);
  return compute(__func__, given.out, result, [&] {
    const YuvFrame planes = {tensor_of(required(frame, "frame").y, "y"), tensor_of(frame->u, "u"),
                             optional_tensor(frame->v),
                             enum_of(frame->matrix, YuvMatrix::bt2020, "matrix"),
                             frame->full_range != 0};
    return from_pixels(planes, reading_options(given), context_of(context));
  });
}

convkit_status convkit_crop_transform(const convkit_crop* crop, int64_t height, int64_t width,
                                      convkit_fit fit, double* m) {
  return guard(__func__, [&] {
    const auto [a, b, c, d, e, f] =
        crop_transform(crop_of(required(crop, "crop")), {height, width}, fit_of(fit));
    std::ranges::copy(std::array{a, b, c, d, e, f}, &required(m, "m"));
  });
}

convkit_status convkit_to_pixels(convkit_context* context, const convkit_tensor* x,
                                 const convkit_pixel_options* options, convkit_tensor** result) {
  const convkit_pixel_options given = or_defaults(options);
  return compute(__func__, given.out, result, [&] {
    refuse_if(given.fit != 0, "fit");
    refuse_if(given.fill != 0, "fill");
    refuse_if(given.crop != nullptr, "crop");
    auto chosen = pixel_options<ToPixelsOptions>(given);
    chosen.background = optional_tensor(given.background);
    chosen.into = optional_tensor(given.out);
    return to_pixels(tensor_of(x, "x"), chosen, context_of(context));
  });
}

convkit_status convkit_pixel_placement(int64_t picture_height, int64_t picture_width,
                                       int64_t height, int64_t width, convkit_fit fit,
                                       convkit_placement* placement) {
  return guard(__func__, [&] {
    const PixelPlacement found =
        pixel_placement({picture_height, picture_width}, {height, width}, fit_of(fit));
    required(placement, "placement") = {found.left,   found.top,     found.width,
                                        found.height, found.scale_x, found.scale_y};
  });
}
