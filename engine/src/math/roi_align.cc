#include "math/roi_align.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/copy.h"
#include "math/sampler.h"

namespace convkit::detail {
namespace {

/// Each sample of a bin is one pass over a block of bins, whose results should stay in the
/// first-level cache meanwhile.
constexpr Index kBlockElements = 2048;

/// One side of a box, in pixels.
struct Side {
  double start;
  double bin;
  Index samples;
};

struct Roi {
  Index image;
  /// The height, then the width.
  std::array<Side, 2> sides;
};

/// Rounds each step to `dtype`, so that a side of a whole number of bins gets as many samples as
/// in PyTorch and ONNX Runtime.
Side measure(const RoiSampling& sampling, DType dtype, double low, double high, Index bins,
             Index pixels) {
  const auto rounded = [&](double value) -> double {
    return dtype == DType::float32 ? static_cast<float>(value) : value;
  };
  const double shift = sampling.aligned ? 0.5 : 0;
  const double start = rounded(rounded(low * sampling.scale) - shift);
  double length = rounded(rounded(rounded(high * sampling.scale) - shift) - start);
  if (!sampling.aligned) length = std::max(length, 1.0);
  const double bin = rounded(length / static_cast<double>(bins));
  if (sampling.sampling_ratio > 0) return {start, bin, sampling.sampling_ratio};
  const Index longest = std::max<Index>(1024, 16 * pixels);
  if (!std::isfinite(length) || length > static_cast<double>(longest)) {
    fail("a box's side must be finite and at most {} pixels, got {}", {longest, length});
  }
  return {start, bin, static_cast<Index>(std::ceil(std::max(bin, 0.0)))};
}

/// Fills `numbers`, `[2, rows, columns]`, with each bin's row and then each bin's column.
void number_bins(Engine& engine, const View& numbers) {
  for (std::size_t axis = 1; axis <= 2; ++axis) {
    const View plane = numbers.sliced(0, static_cast<Index>(axis) - 1, 1);
    for (Index i = 0; i < plane.shape[axis]; ++i) {
      fill(engine, plane.sliced(axis, i, 1), static_cast<double>(i));
    }
  }
}

/// Pools or spreads a block of bins from `first` on. The coordinates of `points` number the bins.
void run_block(const Sampler& sampler, const Sampler::Task& task, const Roi& roi, Index first,
               SamplePoints points, bool spreads, bool max) {
  const auto& [height, width] = roi.sides;
  // A box without samples still takes one pass, far outside the image, which writes its zeros.
  const Index samples = height.samples * width.samples;
  points.factor = max || samples == 0 ? 1 : 1 / static_cast<double>(samples);
  const SampleOperands operands = sampler.operands(task, roi.image, first);
  for (Index sample = 0; sample < std::max<Index>(samples, 1); ++sample) {
    for (std::size_t i = 0; i < 2; ++i) {
      SampleAxis& axis = points.axes[i];
      axis.shift = -2;
      if (samples == 0) continue;
      const Side& side = roi.sides[i];
      const Index step = i == 0 ? sample / width.samples : sample % width.samples;
      axis.offset = (static_cast<double>(step) + 0.5) / static_cast<double>(side.samples);
      axis.scale = side.bin;
      axis.shift = side.start;
    }
    sampler.kernels().make_taps(points, task.taps);
    if (spreads) {
      sampler.kernels().spread(task.taps, operands);
    } else if (max) {
      sampler.kernels().blend(task.taps, operands,
                              sample == 0 ? SampleCombine::assign_max : SampleCombine::max);
    } else {
      sampler.kernels().blend(task.taps, operands,
                              sample == 0 ? SampleCombine::assign : SampleCombine::add);
    }
  }
}

void run(Engine& engine, const RoiSampling& sampling, Sampler::Writes writes, const View& image,
         const View& bins, const View& boxes, const View& images) {
  const Index count = boxes.shape[0];
  const Scratch corners(engine, DType::float64, boxes.shape);
  const Scratch numbers(engine, DType::int64, images.shape);
  copy(engine, corners.view(), boxes);
  copy(engine, numbers.view(), images);
  const Temporary memory(engine, checked_mul(count, sizeof(Roi)));
  auto* rois = reinterpret_cast<Roi*>(memory.data());
  double samples = 0;
  for (Index i = 0; i < count; ++i) {
    Roi& roi = rois[i];
    roi.image = numbers.as<Index>()[i];
    if (roi.image < 0 || roi.image >= image.shape[0]) {
      fail("box {} lies in image {} of a batch of {}", {i, roi.image, image.shape[0]});
    }
    const double* box = corners.as<double>() + 4 * i;
    for (std::size_t axis = 0; axis < 2; ++axis) {
      roi.sides[axis] = measure(sampling, compute_type(image.dtype), box[1 - axis], box[3 - axis],
                                bins.shape[2 + axis], image.shape[2 + axis]);
    }
    samples +=
        static_cast<double>(roi.sides[0].samples) * static_cast<double>(roi.sides[1].samples);
  }

  const Sampler sampler(engine, writes, image, bins);
  const Scratch bin_numbers(engine, sampler.dtype(), {2, bins.shape[2], bins.shape[3]});
  number_bins(engine, bin_numbers.view());
  SamplePoints shared = {.rank = 2,
                         .filter = SampleFilter::linear,
                         .edge = SampleEdge::near_border,
                         .derivative_axis = -1};
  for (std::size_t axis = 0; axis < 2; ++axis) {
    shared.axes[axis] = {.step = 1, .size = static_cast<std::int32_t>(image.shape[2 + axis])};
  }
  const Index block = std::clamp<Index>(kBlockElements / image.shape[1], 8, kSamplePoints);
  sampler.parallel(4 * samples / static_cast<double>(count), true, [&](const Sampler::Task& task) {
    SamplePoints points = shared;
    for (Index first = task.first_point; first < task.end_point; first += block) {
      points.count = static_cast<Offset>(std::min(block, task.end_point - first));
      points.axes[0].coordinates = bin_numbers.view().at(first);
      points.axes[1].coordinates = bin_numbers.view().at(first + sampler.points());
      run_block(sampler, task, rois[task.item], first, points, writes == Sampler::Writes::image,
                sampling.max);
    }
  });
  sampler.commit();
}

}  // namespace

void align_rois(Engine& engine, const RoiSampling& sampling, const View& y, const View& x,
                const View& boxes, const View& images) {
  if (y.size() > 0) run(engine, sampling, Sampler::Writes::samples, x, y, boxes, images);
}

void align_rois_gradient(Engine& engine, const RoiSampling& sampling, const View& dx,
                         const View& dy, const View& boxes, const View& images) {
  if (dy.size() == 0) return fill(engine, dx, 0);
  run(engine, sampling, Sampler::Writes::image, dx, dy, boxes, images);
}

}  // namespace convkit::detail
