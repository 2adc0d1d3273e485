#include "vision/pixels_reference.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace convkit::test {
namespace {

using std::int64_t;
using Taps = std::vector<std::pair<int64_t, double>>;

double cubic(double x, double a) {
  x = std::abs(x);
  if (x >= 2) return 0;
  return x <= 1 ? (a + 2) * x * x * x - (a + 3) * x * x + 1
                : a * x * x * x - 5 * a * x * x + 8 * a * x - 4 * a;
}

/// With antialiasing, PyTorch drops the taps beyond the edges. Without, it repeats the edges.
Taps taps_of(int64_t i, int64_t from, int64_t to, ResizeMode mode, bool antialias) {
  if (mode == ResizeMode::nearest) return {{i * from / to, 1}};
  if (mode == ResizeMode::nearest_exact) return {{(2 * i + 1) * from / (2 * to), 1}};
  const double ratio = static_cast<double>(from) / to;
  const double spread = antialias ? std::max(ratio, 1.0) : 1;
  Taps taps;
  double total = 0;
  for (int64_t k = antialias ? 0 : -3; k < (antialias ? from : from + 3); ++k) {
    const double x = (k + 0.5 - (i + 0.5) * ratio) / spread;
    const double weight = mode == ResizeMode::linear ? std::max(0.0, 1 - std::abs(x))
                                                     : cubic(x, antialias ? -0.5 : -0.75);
    if (weight != 0) taps.emplace_back(std::clamp<int64_t>(k, 0, from - 1), weight);
    total += weight;
  }
  for (auto& tap : taps) tap.second /= total;
  return taps;
}

using Rgba = std::array<double, 4>;

Rgba decode(const double* p, PixelFormat format) {
  const double alpha = channel_count(format) == 4 ? p[3] : 255;
  if (format == PixelFormat::gray) return {p[0], p[0], p[0], alpha};
  if (format == PixelFormat::rgb || format == PixelFormat::rgba) return {p[0], p[1], p[2], alpha};
  return {p[2], p[1], p[0], alpha};
}

double encode(const Rgba& p, PixelFormat format, int64_t c) {
  if (format == PixelFormat::gray) return 0.299 * p[0] + 0.587 * p[1] + 0.114 * p[2];
  return p[c == 3 || format == PixelFormat::rgb || format == PixelFormat::rgba ? c : 2 - c];
}

double entry(const Values& list, int64_t c, double otherwise) {
  return list.empty() ? otherwise : list[c % list.size()];
}

/// Resizes pixels whose levels run from 0 to 255. With four channels, colour is weighted by alpha.
Values resize_pixels(Values levels, const Shape& shape, const Dims& size, ResizeMode mode,
                     bool antialias) {
  const auto resized = [&] {
    return reference_resize(tensor(levels, shape, DType::float64), size, mode, antialias);
  };
  Values result = resized();
  if (shape[3] != 4) return result;
  for (std::size_t i = 0; i < levels.size(); i += 4) {
    levels[i + 3] = std::clamp(levels[i + 3], 0.0, 255.0);
    for (std::size_t c = 0; c < 3; ++c) levels[i + c] *= levels[i + 3];
  }
  const Values weighted = resized();
  for (std::size_t i = 0; i < result.size(); ++i) {
    const double opacity = weighted[i / 4 * 4 + 3];
    if (i % 4 < 3 && opacity > 1e-9) result[i] = weighted[i] / opacity;
  }
  return result;
}

}  // namespace

int64_t channel_count(PixelFormat format) {
  if (format == PixelFormat::gray) return 1;
  return format == PixelFormat::rgb || format == PixelFormat::bgr ? 3 : 4;
}

Values reference_resize(const Tensor& x, const Dims& size, ResizeMode mode, bool antialias) {
  const Values in = values(x);
  const int64_t height = x.shape()[1];
  const int64_t width = x.shape()[2];
  const int64_t channels = x.shape()[3];
  std::vector<Taps> columns(size[1]);
  for (int64_t j = 0; j < size[1]; ++j) columns[j] = taps_of(j, width, size[1], mode, antialias);
  Values out;
  for (int64_t n = 0; n < x.shape()[0]; ++n) {
    for (int64_t i = 0; i < size[0]; ++i) {
      const Taps rows = taps_of(i, height, size[0], mode, antialias);
      for (int64_t k = 0; k < size[1] * channels; ++k) {
        double sum = 0;
        for (const auto& [row, a] : rows) {
          for (const auto& [column, b] : columns[k / channels]) {
            sum += a * b * in[((n * height + row) * width + column) * channels + k % channels];
          }
        }
        out.push_back(sum);
      }
    }
  }
  return out;
}

Values reference_from_pixels(const Tensor& image, const FromPixelsOptions& options) {
  const Shape& shape = image.shape();
  const PixelPlacement at = pixel_placement({shape[0], shape[1]}, options.size, options.fit);
  const Values resized = resize_pixels(values(image), {1, shape[0], shape[1], shape[2]},
                                       {at.height, at.width}, options.mode, options.antialias);
  Values out;
  for (int64_t i = -at.top; i < options.size[0] - at.top; ++i) {
    for (int64_t j = -at.left; j < options.size[1] - at.left; ++j) {
      Rgba pixel = {options.fill, options.fill, options.fill, options.fill};
      if (i >= 0 && i < at.height && j >= 0 && j < at.width) {
        pixel = decode(&resized[(i * at.width + j) * shape[2]], options.order);
      }
      for (int64_t c = 0; c < channel_count(options.channels); ++c) {
        out.push_back(
            (encode(pixel, options.channels, c) * options.scale - entry(options.mean, c, 0)) /
            entry(options.std, c, 1));
      }
    }
  }
  return out;
}

Values reference_to_pixels(const Tensor& x, const ToPixelsOptions& options) {
  Values levels = values(x);
  const int64_t channels = x.shape()[3];
  for (int64_t i = 0; i < std::ssize(levels); ++i) {
    levels[i] = options.scale * (levels[i] * entry(options.std, i % channels, 1) +
                                 entry(options.mean, i % channels, 0));
  }
  const Values resized =
      resize_pixels(levels, x.shape(), options.size, options.mode, options.antialias);
  const Values under = options.background ? values(options.background) : Values();
  Values out;
  for (int64_t i = 0; i < std::ssize(resized); i += channels) {
    const Rgba pixel = decode(&resized[i], options.channels);
    for (int64_t c = 0; c < channel_count(options.order); ++c) {
      const double value = std::clamp(encode(pixel, options.order, c), 0.0, 255.0);
      const double alpha = c == 3 ? 0 : std::clamp(pixel[3] / 255, 0.0, 1.0);
      out.push_back(under.empty() ? value : alpha * value + (1 - alpha) * under[out.size()]);
    }
  }
  return out;
}

}  // namespace convkit::test
