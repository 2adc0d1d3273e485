// Kernels that read an image between its pixels. A block of points first becomes taps, each a pixel
// and a weight, with vectors along the points. The taps are then applied along the channels.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/table.h"

namespace convkit::detail {

/// The most points in a block, and the most taps of a point: 4 × 4 × 4, for cubic in 3D.
inline constexpr Offset kSamplePoints = 64;
inline constexpr Offset kSampleTaps = 64;
/// The most pixels in an image, which keeps pixel numbers and twice any size in 32 bits.
inline constexpr std::int32_t kSamplePixels = 1 << 28;

/// `nearest` rounds halves to even, and `cubic` has the coefficient -0.75.
enum class SampleFilter : std::uint8_t { nearest, linear, cubic };

/// What a tap outside the image reads.
enum class SampleEdge : std::uint8_t {
  zeros,
  border,
  /// The image mirrored about the centres of its outermost pixels.
  reflect,
  /// The image mirrored about its edges.
  symmetric,
  /// RoiAlign's rule: `border` for a point from -1 to `size`, and `zeros` for any other.
  near_border,
};

/// A point lies at pixel `(coordinate + offset) * scale + shift` of this axis.
struct SampleAxis {
  const std::byte* coordinates;
  /// From one point's coordinate to the next, in elements.
  Offset step;
  std::int32_t size;
  double offset;
  double scale;
  double shift;
};

struct SamplePoints {
  /// From 1 to `kSamplePoints`.
  Offset count;
  int rank;
  /// The outermost axis comes first.
  SampleAxis axes[3];
  SampleFilter filter;
  SampleEdge edge;
  /// Multiplies every weight.
  double factor;
  /// The weights become their derivatives by this axis's coordinate. -1 names no axis.
  int derivative_axis;
};

/// The taps of a block, in multiples of four. Pixel -1 reads as 0 and is never written.
struct SampleTaps {
  std::int32_t pixels[kSampleTaps][kSamplePoints];
  /// `[kSampleTaps][kSamplePoints]` of the compute type.
  alignas(64) std::byte weights[kSampleTaps * kSamplePoints * 8];
  Offset count;
  Offset points;
};

/// `[rows, channels]`, with steps in elements.
struct SampleRows {
  std::byte* data;
  Offset row_step;
  Offset channel_step;
};

/// Vectors run along the channels where both steps between channels are 1.
struct SampleOperands {
  /// A row for each pixel.
  SampleRows image;
  /// A row for each point.
  SampleRows samples;
  Offset channels;
  /// `channels` adjacent zeros.
  const std::byte* zeros;
};

enum class SampleCombine : std::uint8_t {
  /// `sample = Σ weight * pixel`, and the same with `+=`.
  assign,
  add,
  /// `sample = max(weight * pixel)` over four taps, and the same with the old sample among them.
  assign_max,
  max,
};

struct SamplingKernels {
  /// A coordinate that is NaN lies far before the image.
  void (*make_taps)(const SamplePoints& points, SampleTaps& taps);
  void (*blend)(const SampleTaps& taps, const SampleOperands& operands, SampleCombine combine);
  /// `pixel += weight * sample`, the adjoint of `blend`. A channel gets the same bits in any lane.
  void (*spread)(const SampleTaps& taps, const SampleOperands& operands);
  /// `sums[point * step] = Σ weight * pixel * sample`, over the taps and the channels.
  void (*correlate)(const SampleTaps& taps, const SampleOperands& operands, std::byte* sums,
                    Offset step);
};

/// `engine.kernels<SamplingTable>().of[dtype == DType::float64]`.
struct SamplingTable {
  SamplingKernels of[2];
};

}  // namespace convkit::detail
