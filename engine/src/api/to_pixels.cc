#include "api/pixel_options.h"
#include "autodiff/recording.h"
#include "core/axes.h"
#include "core/copy.h"
#include "core/tensor_state.h"

namespace convkit {
namespace detail::pixels {
namespace {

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
}  // namespace detail::pixels

Tensor to_pixels(const Tensor& x, const ToPixelsOptions& options, Context& context) {
  return detail::entry("toPixels", context, [&](detail::Engine& engine) {
    return detail::pixels::write_pixels(engine, x, options);
  });
}

}  // namespace convkit
