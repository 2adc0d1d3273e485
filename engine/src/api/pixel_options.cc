#include "api/pixel_options.h"

#include <algorithm>
#include <cmath>

#include "autodiff/recording.h"
#include "core/axes.h"
#include "core/tensor_state.h"

namespace convkit::detail::pixels {

Letters letters_of(PixelFormat format) {
  constexpr std::array<const char*, 6> kLetters = {"", "rgb", "bgr", "rgba", "bgra", "y"};
  return kLetters[static_cast<std::size_t>(format)];
}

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

View picture_of(const Tensor& tensor, const char* name) {
  const View& view = view_of(tensor, name);
  if (view.dtype != DType::uint8 || view.rank() != 3) {
    fail("{} must be uint8 [height, width, channels], got {} {}", {name, view.dtype, view.shape});
  }
  return view.permuted({-1, 0, 1, 2});
}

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

void set_axes(PixelMapping& mapping, const Shape& from, const PixelPlacement& at) {
  mapping.rows = {at.top, at.height, from[0] == at.height ? -1 : 0};
  mapping.columns = {at.left, at.width, from[1] == at.width ? -1 : 1};
}

void convert(Engine& engine, const Resampling& how, const PixelPlacement& at, PixelMapping& mapping,
             const View& y, const View& x) {
  if (y.size() == 0) return;
  const Shape from = part(x.shape, 1, 3);
  const Shape to = {at.height, at.width};
  set_axes(mapping, from, at);
  if (from == to) mapping.alpha.reset();
  const auto taps = [&](std::size_t axis, Index index, EmitTap emit) {
    emit_resampling_taps(how, from, to, axis, index, emit);
  };
  PixelResampler(engine, {{}, taps}, mapping, y, x).run(engine);
}

}  // namespace convkit::detail::pixels
