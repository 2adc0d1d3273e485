#include <algorithm>
#include <cmath>

#include "api/pixel_options.h"
#include "autodiff/recording.h"
#include "core/axes.h"
#include "core/tensor_state.h"
#include "math/picture_planes.h"

namespace convkit {
namespace detail::pixels {
namespace {

/// A crop's height and width in whole pixels.
Dims whole_size(const Crop& crop) {
  const auto [height, width] = crop.size;
  const bool is_valid =
      height > 0 && width > 0 && std::max(height, width) <= 1 << 24 &&
      std::abs(crop.center[0]) + std::abs(crop.center[1]) + std::abs(crop.angle) < 1e9;
  if (!is_valid)
    fail("crop needs a finite center and angle, and a size above 0 and at most 16777216");
  return {std::max<Index>(std::llround(height), 1), std::max<Index>(std::llround(width), 1)};
}

TurnedGrid grid_of(const Crop& crop, const PixelPlacement& at, bool antialias = false) {
  const auto [height, width] = crop.size;
  const double cosine = std::cos(crop.angle);
  const double sine = std::sin(crop.angle);
  const double across = width / static_cast<double>(at.width);
  const double down = height / static_cast<double>(at.height);
  const auto samples = [&](double step) {
    return antialias ? static_cast<Index>(std::clamp(std::ceil(step), 1.0, 64.0)) : 1;
  };
  return {.x = crop.center[0] - (width * cosine - height * sine) / 2,
          .y = crop.center[1] - (width * sine + height * cosine) / 2,
          .across = {across * cosine, across * sine},
          .down = {-down * sine, down * cosine},
          .samples_across = samples(across),
          .samples_down = samples(down)};
}

PicturePlanes planes_of(const YuvFrame& frame, double fill) {
  const View& luma = view_of(frame.y, "y");
  if (luma.dtype != DType::uint8 || luma.rank() != 2)
    fail("y must be uint8 [height, width], got {} {}", {luma.dtype, luma.shape});
  Shape half = {ceil_div(luma.shape[0], 2), ceil_div(luma.shape[1], 2)};
  if (!frame.v) half.push_back(2);
  PicturePlanes picture = {.planes = {luma.permuted({-1, 0, 1, -1})}, .is_yuv = true};
  for (const Index i : {0, 1}) {
    const View& chroma = view_of(i == 1 && frame.v ? frame.v : frame.u, "u");
    if (chroma.dtype != DType::uint8 || chroma.shape != half) {
      fail("the chroma of {} must be uint8 {}, got {} {}",
           {luma.shape, half, chroma.dtype, chroma.shape});
    }
    picture.planes.push_back(frame.v ? chroma.permuted({-1, 0, 1, -1})
                                     : chroma.sliced(2, i, 1).permuted({-1, 0, 1, 2}));
  }
  // The shares of red and of blue in luma, by ITU-R's recommendations.
  constexpr double kShares[][2] = {{0.2126, 0.0722}, {0.299, 0.114}, {0.2627, 0.0593}};
  const auto [red, blue] = kShares[static_cast<int>(frame.matrix)];
  const double black = frame.full_range ? 0 : 16;
  const double gain = frame.full_range ? 1 : 255.0 / 219;
  const double span = frame.full_range ? 2 : 2 * 255.0 / 224;
  const double from_u = span * (1 - blue);
  const double from_v = span * (1 - red);
  const double green = 1 - red - blue;
  const double chroma[3][2] = {
      {0, from_v}, {-from_u * blue / green, -from_v * red / green}, {from_u, 0}};
  for (int c = 0; c < 3; ++c) {
    const double row[] = {gain, chroma[c][0], chroma[c][1],
                          -gain * black - 128 * (chroma[c][0] + chroma[c][1])};
    std::ranges::copy(row, picture.to_rgb[c]);
  }
  picture.fills = {static_cast<float>(black + fill / gain), 128, 128};
  return picture;
}

void read_planes(Engine& engine, const Resampling& how, const FromPixelsOptions& options,
                 const PixelPlacement& at, PixelMapping& mapping, const View& y,
                 const PicturePlanes& picture) {
  const Shape from = part(picture.planes[0].shape, 1, 3);
  const Shape to = {at.height, at.width};
  set_axes(mapping, from, at);
  const auto taps = [&](std::size_t axis, Index index, EmitTap emit) {
    emit_resampling_taps(how, from, to, axis, index, emit);
  };
  if (!options.crop) return resample_planes(engine, {{}, taps}, nullptr, mapping, y, picture);
  check_size(from, "the size of the input", 1);
  if (options.mode == ResizeMode::cubic) fail(ErrorCode::unsupported, "crop takes no cubic filter");
  for (const View& plane : picture.planes) {
    if (plane.shape[1] * std::abs(plane.strides[1]) + plane.shape[2] * std::abs(plane.strides[2]) >=
        Index{1} << 31) {
      fail("crop takes a picture of under 2 GB");
    }
  }
  TurnedGrid grid = grid_of(*options.crop, at, options.antialias);
  grid.is_nearest = !mixes_pixels(options.mode);
  resample_planes(engine, {{}, taps}, &grid, mapping, y, picture);
}

/// `x` has the picture's size. `picture` is empty unless it is a frame, of which `x` is the luma.
Tensor read_pixels(Engine& engine, Inputs sources, const View& x, PicturePlanes picture,
                   const FromPixelsOptions& options) {
  refuse_tracing(sources);
  if (picture.is_yuv && options.order != PixelFormat::automatic)
    fail("order does not apply to NV12 or I420");
  const Letters given =
      picture.is_yuv ? "rgb" : letters_of(options.order, "order", x.shape[3], "the image");
  const Dims from = options.crop ? whole_size(*options.crop) : part(x.shape, 1, 3);
  const Letters wanted =
      options.channels == PixelFormat::automatic ? given : letters_of(options.channels);
  const bool is_last = options.layout == Layout::channels_last;
  Dims size = options.size.empty() ? from : options.size;
  if (options.size.empty() && options.out && options.out.shape().size() == 4) {
    size = part(options.out.shape(), is_last ? 1 : 2, is_last ? 3 : 4);
  }
  const PixelPlacement placement = place(from, size, options.fit);
  const Resampling how = resampling_for(options.mode, false, options.antialias);
  const bool is_level = options.fill >= 0 && options.fill <= 255;  // False for a NaN, too.
  if (!is_level) {
    fail("fill must be from 0 to 255, got {}", {options.fill});
  }

  PixelMapping mapping = {.channel_count = std::ssize(wanted)};
  for (std::size_t c = 0; c < wanted.size(); ++c) {
    const double mean = statistic(options.mean, "mean", c, wanted.size(), 0);
    const double deviation = statistic(options.std, "std", c, wanted.size(), 1);
    if (deviation == 0) fail("std must not be 0");
    PixelMapping::Channel& channel = mapping.channels[c] = mix(wanted[c], given);
    for (float& gain : channel.gains) gain = finite(gain * options.scale / deviation);
    channel.bias = finite((channel.bias * options.scale - mean) / deviation);
    channel.fill = finite((options.fill * options.scale - mean) / deviation);
  }
  if (given.size() == 4 && mixes_pixels(options.mode)) mapping.alpha = mix('a', given);

  const Dims axes = channels_last_axes(4, options.layout);
  const Shape shape = permuted({1, size[0], size[1], mapping.channel_count}, inverse_axes(axes));
  if (options.out) {
    refuse_while_recording("out");
    claim_out(options.out, {DType::float32, shape}, sources);
  }
  Tensor y = options.out ? options.out : allocate(shape, DType::float32);
  const View result = view_of(y).permuted(axes);
  for (Index c = 0; c < x.shape[3] && options.crop && !picture.is_yuv; ++c) {
    picture.planes.push_back(x.sliced(3, c, 1));
    picture.fills.fill(static_cast<float>(options.fill));
  }
  if (picture.planes.empty() || result.size() == 0) {
    convert(engine, how, placement, mapping, result, x);
  } else {
    read_planes(engine, how, options, placement, mapping, result, picture);
  }
  return y;
}

}  // namespace
}  // namespace detail::pixels

Tensor from_pixels(const Tensor& image, const FromPixelsOptions& options, Context& context) {
  return detail::entry("fromPixels", context, [&](detail::Engine& engine) {
    return detail::pixels::read_pixels(engine, {image}, detail::pixels::picture_of(image, "image"),
                                       {}, options);
  });
}

Tensor from_pixels(const YuvFrame& frame, const FromPixelsOptions& options, Context& context) {
  return detail::entry("fromPixels", context, [&](detail::Engine& engine) {
    const detail::PicturePlanes picture = detail::pixels::planes_of(frame, options.fill);
    return detail::pixels::read_pixels(engine, {frame.y, frame.u, frame.v}, picture.planes[0],
                                       picture, options);
  });
}

PixelPlacement pixel_placement(const Dims& image_size, const Dims& size, Fit fit) {
  PixelPlacement placement;
  detail::run_named("pixelPlacement",
                    [&] { placement = detail::pixels::place(image_size, size, fit); });
  return placement;
}

CropTransform crop_transform(const Crop& crop, const Dims& size, Fit fit) {
  CropTransform transform;
  detail::run_named("cropTransform", [&] {
    const PixelPlacement at = detail::pixels::place(detail::pixels::whole_size(crop), size, fit);
    const detail::TurnedGrid grid = detail::pixels::grid_of(crop, at);
    const auto moved = [&](std::size_t axis) {
      return static_cast<double>(at.left) * grid.across[axis] +
             static_cast<double>(at.top) * grid.down[axis];
    };
    transform = {grid.across[0], grid.across[1],    grid.down[0],
                 grid.down[1],   grid.x - moved(0), grid.y - moved(1)};
  });
  return transform;
}

}  // namespace convkit
