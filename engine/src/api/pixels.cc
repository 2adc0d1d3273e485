#include "convkit/pixels.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "autodiff/recording.h"
#include "core/axes.h"
#include "core/copy.h"
#include "core/tensor_state.h"
#include "math/pixel_resampler.h"
#include "math/resample.h"

namespace convkit {
namespace detail {
namespace {

/// A letter for each channel, where `y` is gray.
using Letters = std::string_view;

Letters letters_of(PixelFormat format) {
  constexpr std::array<const char*, 6> kLetters = {"", "rgb", "bgr", "rgba", "bgra", "y"};
  return kLetters[static_cast<std::size_t>(format)];
}

/// The channels of `name`, which has `count` of them, as `option` gives or implies them.
Letters letters_of(PixelFormat format, const char* option, Index count, const char* name) {
  if (count != 1 && count != 3 && count != 4) {
    fail("{} must have 1, 3 or 4 channels, got {}", {name, count});
  }
  if (format == PixelFormat::automatic) {
    return count == 1 ? "y" : count == 3 ? "rgb" : "rgba";
  }
  const Letters letters = letters_of(format);
  if (std::ssize(letters) != count) {
    fail("{} is for {} channels, but {} has {}", {option, letters.size(), name, count});
  }
  return letters;
}

/// The channel `wanted` as a sum of the channels `given`, in pixel values.
PixelMapping::Channel mix(char wanted, Letters given) {
  PixelMapping::Channel channel;
  if (wanted == 'a' && given.size() < 4) channel.bias = 255;
  for (std::size_t c = 0; c < given.size(); ++c) {
    const char letter = given[c];
    if (letter == wanted || (letter == 'y' && wanted != 'a')) {
      channel.gains[c] = 1;
    } else if (wanted == 'y' && letter != 'a') {
      channel.gains[c] = letter == 'r' ? 0.299F : letter == 'g' ? 0.587F : 0.114F;
    }
  }
  return channel;
}

/// The entry of `mean` or `std` for channel `c` of `count`.
double statistic(const std::vector<double>& values, const char* name, std::size_t c,
                 std::size_t count, double otherwise) {
  if (values.size() > 1 && values.size() != count) {
    fail("{} must have one number, or one for each of {} channels, got {}",
         {name, count, values.size()});
  }
  return values.empty() ? otherwise : values[values.size() > 1 ? c : 0];
}

float finite(double value) {
  if (!(std::abs(value) < 1e30)) fail("scale, mean and std must give finite values");
  return static_cast<float>(value);
}

void check_size(const Dims& size, const char* name, Index least) {
  if (size.size() != 2 || std::ranges::min(size) < least || std::ranges::max(size) > 1 << 24) {
    fail("{} must be [height, width], each from 1 to 16777216, got {}", {name, size});
  }
}

/// A uint8 `[H, W, C]` argument, with a batch axis.
View picture_of(const Tensor& tensor, const char* name) {
  const View& view = view_of(tensor, name);
  if (view.dtype != DType::uint8 || view.rank() != 3) {
    fail("{} must be uint8 [height, width, channels], got {} {}", {name, view.dtype, view.shape});
  }
  return view.permuted({-1, 0, 1, 2});
}

/// A tape takes the result for a constant, as it does that of any step through integers.
void refuse_tracing(Inputs inputs) {
  const Recording* recording = active_recording();
  if (recording != nullptr && !recording->differentiates() && recording->tracks_any(inputs)) {
    fail(ErrorCode::unsupported, "it cannot be traced; convert pixels outside the function");
  }
}

PixelPlacement place(const Dims& from, const Dims& size, Fit fit) {
  // A stream may give a piece of no rows, which stays as it is.
  check_size(size, "size", from == size ? 0 : 1);
  if (from == size) return {0, 0, size[1], size[0]};
  check_size(from, "the size of the input", 1);
  Dims resized = size;
  if (fit != Fit::stretch) {
    const bool is_wider = from[1] * size[0] > from[0] * size[1];
    const std::size_t free = is_wider == (fit == Fit::contain) ? 0 : 1;
    const Index other = from[1 - free];
    resized[free] = std::max<Index>(1, (2 * from[free] * size[1 - free] + other) / (2 * other));
  }
  const auto ratio = [&](std::size_t axis) {
    return static_cast<double>(resized[axis]) / static_cast<double>(from[axis]);
  };
  return {(size[1] - resized[1]) / 2,
          (size[0] - resized[0]) / 2,
          resized[1],
          resized[0],
          ratio(1),
          ratio(0)};
}

bool mixes_pixels(ResizeMode mode) {
  return mode != ResizeMode::nearest && mode != ResizeMode::nearest_exact;
}

void convert(Engine& engine, const Resampling& how, const PixelPlacement& at, PixelMapping& mapping,
             const View& y, const View& x) {
  if (y.size() == 0) return;
  const Shape from = part(x.shape, 1, 3);
  const Shape to = {at.height, at.width};
  mapping.rows = {at.top, to[0], from[0] == to[0] ? -1 : 0};
  mapping.columns = {at.left, to[1], from[1] == to[1] ? -1 : 1};
  if (from == to) mapping.alpha.reset();
  const auto taps = [&](std::size_t axis, Index index, EmitTap emit) {
    emit_resampling_taps(how, from, to, axis, index, emit);
  };
  resample_pixels(engine, {{}, taps}, mapping, y, x);
}

Tensor read_pixels(Engine& engine, const Tensor& image, const FromPixelsOptions& options) {
  const View x = picture_of(image, "image");
  refuse_tracing({image});
  const Letters given = letters_of(options.order, "order", x.shape[3], "the image");
  const Letters wanted =
      options.channels == PixelFormat::automatic ? given : letters_of(options.channels);
  const bool is_last = options.layout == Layout::channels_last;
  Dims size = options.size.empty() ? part(x.shape, 1, 3) : options.size;
  if (options.size.empty() && options.out && options.out.shape().size() == 4) {
    size = part(options.out.shape(), is_last ? 1 : 2, is_last ? 3 : 4);
  }
  const PixelPlacement placement = place(part(x.shape, 1, 3), size, options.fit);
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
    claim_out(options.out, {DType::float32, shape}, {image});
  }
  Tensor y = options.out ? options.out : allocate(shape, DType::float32);
  convert(engine, how, placement, mapping, view_of(y).permuted(axes), x);
  return y;
}

Tensor write_pixels(Engine& engine, const Tensor& input, const ToPixelsOptions& options) {
  View x = view_of(input, "input");
  refuse_tracing({input, options.background});
  if (x.rank() < 2 || x.rank() > 4 || (x.rank() == 4 && x.shape[0] != 1)) {
    fail("the input must be one picture, with 2 or 3 axes after a batch of 1 or none; got {}",
         {x.shape});
  }
  if (x.rank() == 3) x = x.permuted({-1, 0, 1, 2});
  x = x.permuted(x.rank() == 2 ? Dims{-1, 0, 1, -1} : channels_last_axes(4, options.layout));
  const Letters given =
      letters_of(options.channels, "channels", x.shape[3], "in this layout, the input");

  // The result takes after `into` or the background, as far as the options leave it open.
  Letters wanted = options.order == PixelFormat::automatic ? "rgba" : letters_of(options.order);
  Dims size = options.size;
  View background;
  for (const bool is_into : {true, false}) {
    const Tensor& tensor = is_into ? options.into : options.background;
    if (!tensor) continue;
    const char* name = is_into ? "into" : "background";
    background = picture_of(tensor, name);
    if (is_into || !options.into) {
      wanted = letters_of(options.order, "order", background.shape[3], name);
      if (size.empty()) size = part(background.shape, 1, 3);
    }
    if (const Shape shape = joined(part(size, 0, 2), {std::ssize(wanted)});
        tensor.shape() != shape) {
      fail("{} has shape {} but the result has shape {}", {name, tensor.shape(), shape});
    }
  }
  if (size.empty()) size = part(x.shape, 1, 3);
  const PixelPlacement placement = place(part(x.shape, 1, 3), size, Fit::stretch);
  const Resampling how = resampling_for(options.mode, false, options.antialias);

  // The kernels spread gray over three bytes, and add an opaque alpha, by themselves.
  Letters made = given.size() == 1 ? given : wanted.substr(0, given.size());
  PixelMapping mapping;
  if (options.background) {
    if (given.size() != 4 || wanted.size() == 1) {
      fail("background must be in colour, and needs an input of 4 channels, the last being alpha");
    }
    made = wanted[0] == 'r' ? "rgba" : "bgra";
    mapping.background = &background;
  }
  mapping.channel_count = std::ssize(made);
  const auto in_levels = [&](char letter) {
    PixelMapping::Channel channel = mix(letter, given);
    for (std::size_t k = 0; k < given.size(); ++k) {
      const double gain = channel.gains[k] * options.scale;
      channel.gains[k] = finite(gain * statistic(options.std, "std", k, given.size(), 1));
      channel.bias += finite(gain * statistic(options.mean, "mean", k, given.size(), 0));
    }
    return channel;
  };
  for (std::size_t c = 0; c < made.size(); ++c) mapping.channels[c] = in_levels(made[c]);
  if (given.size() == 4 && mixes_pixels(options.mode)) mapping.alpha = in_levels('a');

  Tensor y = options.into;
  if (y) {
    const View& into = view_of(y);
    const View* under = options.background ? &view_of(options.background) : nullptr;
    if (overlaps(into, x) || (under != nullptr && overlaps(into, *under) &&
                              (into.data != under->data || into.strides != under->strides))) {
      fail("into overlaps the input or a part of the background; pass a separate tensor");
    }
    writable_view(y, "into");
    record_write(y, {});
  } else {
    y = allocate({size[0], size[1], std::ssize(wanted)}, DType::uint8);
  }
  Tensor converted;
  if (x.dtype != DType::float32 && x.dtype != DType::uint8) {
    converted = copy_of(engine, x, DType::float32);
    x = view_of(converted);
  }
  convert(engine, how, placement, mapping, picture_of(y, "into"), x);
  return y;
}

}  // namespace
}  // namespace detail

Tensor from_pixels(const Tensor& image, const FromPixelsOptions& options, Context& context) {
  return detail::entry("fromPixels", context, [&](detail::Engine& engine) {
    return detail::read_pixels(engine, image, options);
  });
}

Tensor to_pixels(const Tensor& x, const ToPixelsOptions& options, Context& context) {
  return detail::entry("toPixels", context, [&](detail::Engine& engine) {
    return detail::write_pixels(engine, x, options);
  });
}

PixelPlacement pixel_placement(const Dims& image_size, const Dims& size, Fit fit) {
  PixelPlacement placement;
  detail::run_named("pixelPlacement", [&] { placement = detail::place(image_size, size, fit); });
  return placement;
}

}  // namespace convkit
