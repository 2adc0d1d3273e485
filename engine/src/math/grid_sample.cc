#include "math/grid_sample.h"

#include <algorithm>

#include "core/copy.h"
#include "math/sampler.h"

namespace convkit::detail {
namespace {

/// The points of a grid over `image`, without their coordinates.
SamplePoints describe_points(const GridSampling& sampling, const Shape& image) {
  SamplePoints points = {.rank = static_cast<int>(image.size()) - 2,
                         .filter = sampling.filter,
                         .edge = sampling.edge,
                         .factor = 1,
                         .derivative_axis = -1};
  for (std::size_t i = 2; i < image.size(); ++i) {
    SampleAxis& axis = points.axes[i - 2];
    axis = {.size = static_cast<std::int32_t>(image[i]), .scale = 1};
    if (sampling.units == GridSampling::Units::pixels) continue;
    const bool edges = sampling.units == GridSampling::Units::edges;
    axis.offset = 1;
    axis.scale = 0.5 * (edges ? axis.size : axis.size - 1);
    axis.shift = edges ? -0.5 : 0;
  }
  return points;
}

/// Samples, spreads or correlates, as `writes` says. Only the last uses `dgrid`.
void run(Engine& engine, const GridSampling& sampling, Sampler::Writes writes, const View& image,
         const View& samples, const View& grid, const View& dgrid) {
  const Sampler sampler(engine, writes, image, samples);
  const SamplePoints all_points = describe_points(sampling, image.shape);
  const int rank = all_points.rank;
  const Shape flat = {grid.shape[0], sampler.points(), rank};
  const StagingBuffer coordinates(engine, StagingBuffer::Use::read, grid, sampler.dtype(), flat,
                                  StagingBuffer::Strides::any);
  std::optional<StagingBuffer> gradient;
  if (writes == Sampler::Writes::neither) {
    gradient.emplace(engine, StagingBuffer::Use::write, dgrid, sampler.dtype(), flat,
                     StagingBuffer::Strides::any);
  }
  const SamplingKernels& kernels = sampler.kernels();
  const int taps = 1 << (rank * static_cast<int>(sampling.filter));
  sampler.parallel(std::max(taps, 4), false, [&](const Sampler::Task& task) {
    SamplePoints points = all_points;
    for (Index first = task.first_point; first < task.end_point; first += kSamplePoints) {
      const auto column = [&](const View& view, int axis) {
        return view.at(task.item * view.strides[0] + first * view.strides[1] +
                       (rank - 1 - axis) * view.strides[2]);
      };
      points.count = static_cast<Offset>(std::min<Index>(kSamplePoints, task.end_point - first));
      for (int axis = 0; axis < rank; ++axis) {
        points.axes[axis].coordinates = column(coordinates.view(), axis);
        points.axes[axis].step = static_cast<Offset>(coordinates.view().strides[1]);
      }
      const SampleOperands operands = sampler.operands(task, task.item, first);
      if (gradient) {
        for (int axis = 0; axis < rank; ++axis) {
          points.derivative_axis = axis;
          kernels.make_taps(points, task.taps);
          kernels.correlate(task.taps, operands, column(gradient->view(), axis),
                            static_cast<Offset>(gradient->view().strides[1]));
        }
        continue;
      }
      kernels.make_taps(points, task.taps);
      if (writes == Sampler::Writes::image) {
        kernels.spread(task.taps, operands);
      } else {
        kernels.blend(task.taps, operands, SampleCombine::assign);
      }
    }
  });
  sampler.commit();
  if (gradient) gradient->commit();
}

}  // namespace

void sample_grid(Engine& engine, const GridSampling& sampling, const View& y, const View& x,
                 const View& grid) {
  if (y.size() > 0) run(engine, sampling, Sampler::Writes::samples, x, y, grid, {});
}

void sample_grid_input_gradient(Engine& engine, const GridSampling& sampling, const View& dx,
                                const View& dy, const View& grid) {
  if (dy.size() == 0) return fill(engine, dx, 0);
  run(engine, sampling, Sampler::Writes::image, dx, dy, grid, {});
}

void sample_grid_grid_gradient(Engine& engine, const GridSampling& sampling, const View& dgrid,
                               const View& dy, const View& x, const View& grid) {
  if (dy.size() == 0) return fill(engine, dgrid, 0);
  run(engine, sampling, Sampler::Writes::neither, x, dy, grid, dgrid);
}

}  // namespace convkit::detail
