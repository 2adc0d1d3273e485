// Kernels on one row of a picture. Between reading and writing, each channel of the row is a line
// of adjacent floats.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/table.h"

namespace convkit::detail {

/// Lines have room for a multiple of this many floats, since kernels read them in whole vectors.
constexpr Offset kLineUnit = 16;

struct RowTap {
  /// In bytes.
  Offset offset;
  float weight;
};

/// `y[i] = bias + Σ weight * row[i * step]`, where each tap's row starts `offset` after `x`. `step`
/// counts elements. Nothing before a row's first element or after its last is read.
struct RowSum {
  float* y;
  const std::byte* x;
  Offset step;
  Offset count;
  const RowTap* taps;
  Offset tap_count;
  float bias;
};

/// `y[j] = Σ weight(j, t) * x[first[j] + t]` for `t` below the even number `width`. Both tables
/// cover a multiple of four outputs, and the weights lie as `[j / 4][t / 2][j % 4][t % 2]`.
struct LineFilter {
  float* y;
  const float* x;
  Offset count;
  const std::int64_t* first;
  const float* weights;
  Offset width;
};

/// Clamps lines that are `pitch` floats apart to 0…255, rounds them to even, and makes them the
/// bytes of 4-byte pixels. NaN gives 0. One line fills three bytes, and a missing fourth is 255.
struct PixelPack {
  std::byte* y;
  const float* lines;
  Offset pitch;
  Offset line_count;
  Offset count;
  /// Null, or pixels over which the fourth line blends the other three. They keep their own fourth
  /// byte, and may be `y`.
  const std::byte* background;
};

/// `y[i] += weight * x[i] * opacity`, where the opacity is `alpha[i]` clamped to 255 and to just
/// above 0, so that pixels which are all transparent still have a mean. It covers whole vectors.
struct AlphaSum {
  float* y;
  const float* x;
  const float* alpha;
  Offset count;
  float weight;
};

/// `y[i] = clamp(y[i] / divisor[i], lowest, highest)`.
struct LineQuotient {
  float* y;
  const float* divisor;
  Offset count;
  float lowest;
  float highest;
};

/// Adds `weight` times a plane's bytes at the points `(x + i * dx, y + i * dy)` to a line for each
/// channel, in whole vectors. The centre of the first pixel is at 0. Between pixels it is linear,
/// unless `is_nearest`. Each element stands for `1 << shift` pixels on both axes.
struct LineSamples {
  float* lines;
  Offset pitch;
  Offset count;
  /// A pixel has so many adjacent bytes, up to 4.
  int channels;
  const std::uint8_t* plane;
  std::int32_t row_step;
  std::int32_t step;
  /// In pixels.
  std::int32_t width;
  std::int32_t height;
  std::int32_t shift;
  float x;
  float y;
  float dx;
  float dy;
  float weight;
  /// What lies around the plane.
  float fill;
  bool is_nearest;
};

/// Replaces three lines, which are `pitch` apart, with `matrix` times them and 1, clamped to 0…255.
/// It covers whole vectors.
struct ColourChange {
  float* lines;
  Offset pitch;
  Offset count;
  const float (*matrix)[4];
};

struct PixelKernels {
  void (*sum_bytes)(const RowSum& sum);
  void (*sum_floats)(const RowSum& sum);
  void (*filter)(const LineFilter& filter);
  void (*pack)(const PixelPack& pack);
  /// Keeps the first `channels` bytes, 1 or 3, of each of `count` 4-byte pixels.
  void (*narrow)(std::byte* y, const std::byte* pixels, Offset channels, Offset count);
  /// `y[3 * i + c] = lines[c * pitch + i]`.
  void (*interleave)(float* y, const float* lines, Offset pitch, Offset count);
  /// Whether `count` bytes that are `step` apart all equal `value`.
  bool (*all_equal)(const std::byte* x, Offset step, Offset count, std::byte value);
  void (*add_weighted)(const AlphaSum& sum);
  void (*divide)(const LineQuotient& quotient);
  void (*sample)(const LineSamples& samples);
  void (*change_colours)(const ColourChange& change);
};

}  // namespace convkit::detail
