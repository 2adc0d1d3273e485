// Between pictures and tensors. Each call resizes, reorders and scales in one pass.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "convkit/context.h"
#include "convkit/options.h"
#include "convkit/spatial.h"
#include "convkit/tensor.h"

namespace convkit {

/// The channels of a pixel, in order. Gray is `0.299 r + 0.587 g + 0.114 b`, and a missing alpha is
/// opaque.
enum class PixelFormat {
  /// C++ only.
  automatic,
  rgb,
  bgr,
  rgba,
  bgra,
  gray
};

/// How a picture meets a size of other proportions. `stretch` distorts it. `contain` shows all of
/// it between two bars, and `cover` crops it; both keep it in the middle.
enum class Fit { stretch, contain, cover };

/// A rectangle in a picture, whose top left pixel covers 0 to 1. It may reach beyond the picture.
struct Crop {
  /// Its x and y.
  std::array<double, 2> center = {};
  /// Its height and width.
  std::array<double, 2> size = {};
  /// Optional. In radians, clockwise as the picture is seen. At a quarter turn, the result's rows
  /// run down the picture.
  double angle = 0;
};

/// C++ only. How luma and chroma stand for colours.
enum class YuvMatrix { bt709, bt601, bt2020 };

/// C++ only. A frame from a camera or a decoder, whose chroma has half its height and width,
/// rounded up. The planes are uint8 with any strides.
struct YuvFrame {
  /// `[H, W]`.
  Tensor y = {};
  /// For I420 these are `[h, w]`. For NV12, `u` is `[h, w, 2]` and holds both.
  Tensor u = {};
  Tensor v = {};
  YuvMatrix matrix = YuvMatrix::bt709;
  /// Whether luma runs from 0 to 255, and not from 16 to 235.
  bool full_range = false;
};

struct FromPixelsOptions {
  Layout layout = Layout::channels_last;
  /// The result's height and width. The default is those of `out`, or else of the crop or the
  /// image.
  Dims size = {};
  Fit fit = Fit::stretch;
  /// The pixel value, from 0 to 255, of the bars that `contain` leaves, and of what a crop finds
  /// outside the picture.
  double fill = 0;
  /// The filter, as for `resize`.
  ResizeMode mode = ResizeMode::linear;
  /// Widens the linear or cubic filter on an axis that shrinks, so that every pixel counts.
  bool antialias = false;
  /// The image's channels. The default is `gray`, `rgb` or `rgba`, by their number.
  PixelFormat order = PixelFormat::automatic;
  /// The result's channels.
  PixelFormat channels = PixelFormat::rgb;
  /// The result is `(pixel * scale - mean) / std`. The default is 1/255.
  double scale = 1.0 / 255;
  /// One number, or one for each channel of the tensor. The default is 0.
  std::vector<double> mean = {};
  /// One number, or one for each channel of the tensor. The default is 1.
  std::vector<double> std = {};
  /// Receives the result in place of a new tensor, and has its shape and type.
  Tensor out = {};
  /// The part of the picture to read. It takes the linear or a nearest filter.
  std::optional<Crop> crop = {};
};

struct ToPixelsOptions {
  Layout layout = Layout::channels_last;
  /// The picture's height and width. The default is those of `into` or `background`, or else of the
  /// tensor.
  Dims size = {};
  ResizeMode mode = ResizeMode::linear;
  bool antialias = false;
  /// The tensor's channels. The default is `gray`, `rgb` or `rgba`, by their number.
  PixelFormat channels = PixelFormat::automatic;
  /// The picture's channels. The default is `rgba`, or by their number in `into` or `background`.
  PixelFormat order = PixelFormat::automatic;
  /// A pixel is `(value * std + mean) * scale`, rounded and clamped.
  double scale = 255;
  std::vector<double> mean = {};
  std::vector<double> std = {};
  /// A picture of the result's shape, over which the tensor is drawn by its alpha channel. The
  /// result keeps this picture's own alpha. It may be `into`.
  Tensor background = {};
  /// Receives the picture in place of a new one.
  Tensor into = {};
};

/// Where `from_pixels` puts a picture within its result. The result's point `x` is the image's
/// `(x - left) / scale_x`, and likewise for `y`.
struct PixelPlacement {
  /// The picture's first column, which is negative if it is cropped.
  std::int64_t left = 0;
  /// The picture's first row, which is negative if it is cropped.
  std::int64_t top = 0;
  /// The resized picture's width.
  std::int64_t width = 0;
  /// The resized picture's height.
  std::int64_t height = 0;
  /// The resized picture's width over the image's.
  double scale_x = 1;
  /// The resized picture's height over the image's.
  double scale_y = 1;
};

/// The point `(x, y)` of a crop's result is `(a * x + c * y + e, b * x + d * y + f)` in the
/// picture, as for a canvas's `setTransform`.
struct CropTransform {
  /// How far a step along the result's rows moves in x.
  double a = 1;
  /// How far that step moves in y.
  double b = 0;
  /// How far a step down the result moves in x.
  double c = 0;
  /// How far that step moves in y.
  double d = 1;
  /// The x of the result's top left corner.
  double e = 0;
  /// The y of that corner.
  double f = 0;
};

/// Makes a float32 tensor with a batch axis from a uint8 `[H, W, C]` image with any strides.
CONVKIT_API Tensor from_pixels(const Tensor& image, const FromPixelsOptions& options = {},
                               Context& context = default_context());
/// C++ only. The same from luma and chroma, which it converts as it resizes them.
CONVKIT_API Tensor from_pixels(const YuvFrame& frame, const FromPixelsOptions& options = {},
                               Context& context = default_context());
/// Makes a uint8 `[H, W, C]` picture from a tensor of 1, 3 or 4 channels, which has a batch axis of
/// one or none. A single channel needs no axis either.
CONVKIT_API Tensor to_pixels(const Tensor& x, const ToPixelsOptions& options = {},
                             Context& context = default_context());
/// Both sizes are a height and a width.
CONVKIT_API PixelPlacement pixel_placement(const Dims& image_size, const Dims& size, Fit fit);
/// For a `crop` that `from_pixels` has read at `size`.
CONVKIT_API CropTransform crop_transform(const Crop& crop, const Dims& size,
                                         Fit fit = Fit::stretch);

}  // namespace convkit
