#include "conv/volumes.h"

#include <algorithm>

#include "conv/product.h"
#include "conv/winograd_guard.h"
#include "core/copy.h"
#include "kernels/winograd.h"

namespace convkit::detail {
namespace {

Offset offset_of(Index value) { return static_cast<Offset>(value); }
std::byte* bytes(float* data) { return reinterpret_cast<std::byte*>(data); }

/// With 8 channels, a vector along the channels is full, and Winograd can take all three axes.
constexpr Index kMostChannels = 7;
/// A task computes at most this many columns, so that a plane of points fits the L1 cache.
constexpr Index kMostColumns = 128;
constexpr Index kMostTaps = 5;

/// The pixels of a Winograd tile along one axis, of which `[begin, end)` are inside the image.
struct Span {
  Span(Index first, Index step, Index count, Index size, Index stride)
      : count(offset_of(count)),
        begin(offset_of(std::clamp<Index>(ceil_div(-first, step), 0, count))),
        end(offset_of(std::clamp<Index>(ceil_div(size - first, step), begin, count))),
        offset((first + begin * step) * stride),
        step(end - begin > 1 ? offset_of(step * stride) : 0) {}

  Offset count;
  Offset begin;
  Offset end;
  /// These count elements: up to the first pixel inside, and from one pixel to the next.
  Index offset;
  Offset step;
};

class PlanarVolumes final : public Transform {
 public:
  PlanarVolumes(Engine& engine, const Filter& filter, const Window& window, WinogradPoints points)
      : points_(points), clamp_(filter.clamp) {
    const WinogradPlan plan(window, points);
    const WinogradAxis& d = plan.axes[0];
    const WinogradAxis& h = plan.axes[1];
    // [kD, kH, kW, inputs, outputs], and in the result the points take the place of kD and kH.
    const View taps = filter.weight.permuted({0, 1, 2, 4, 5});
    Shape shape = taps.shape;
    shape[0] = d.points;
    shape[1] = h.points;
    const View dense = View::dense(nullptr, DType::float32, shape);
    weights_ = Buffer(dense.size() * Index{sizeof(float)});
    View point = dense.permuted({2, 3, 4});
    Extent at = {};
    do {
      point.data = weights_.data() + (at[0] * dense.strides[0] + at[1] * dense.strides[1]) * 4;
      if (at[2] + at[3] == 0) fill_here(engine, point, 0);
      add_scaled_here(engine, point,
                      taps.sliced(0, at[2], 1).sliced(1, at[3], 1).permuted({2, 3, 4}),
                      d.coefficient(at[0], at[2]) * h.coefficient(at[1], at[3]));
    } while (advance(at, {d.points, h.points, d.taps, h.taps}));

    const Shape rows = {filter.outputs(), kMostColumns};
    bias_ = Buffer(element_count(rows) * Index{sizeof(float)});
    const View bias = View::dense(bias_.data(), DType::float32, rows);
    fill_here(engine, bias, 0);
    if (filter.bias.data != nullptr)
      copy_here(engine, bias, filter.bias.permuted({0, -1}).broadcast(rows));
  }

  /// The images must be planar, and there must be no epilogue.
  void run_guarded(Engine& engine, const Window& window, const View& x, const View& y,
                   Epilogue /*epilogue*/, Guard* guard) const override {
    const WinogradPlan plan(window, points_);
    const Axis& width = window.axes[2];
    const Index pieces = ceil_div(width.out, kMostColumns);
    const Index columns = std::min(round_up(ceil_div(width.out, pieces), 16), kMostColumns);
    // A task takes a few Winograd tiles below each other.
    const Tiling tasks({y.shape[0], plan.axes[0].tiles, plan.axes[1].tiles, width.out},
                       {1, 1, 8, columns});
    const Index pitch = spread(columns + width.span() - 1);
    const Index plane = plan.axes[1].points * std::max(x.shape[4], y.shape[4]) * pitch;
    const double cycles = static_cast<double>(y.size() * x.shape[4] * width.kernel) / 4;
    engine.parallel(tasks.count(), engine.threads_for(cycles),
                    (plan.axes[0].points + 2) * plane * Index{sizeof(float)},
                    [&](Index task, std::byte* scratch) {
                      run_task(engine, plan, width, x, y, tasks[task], offset_of(pitch),
                               offset_of(plane), reinterpret_cast<float*>(scratch), guard);
                    });
  }

 private:
  /// Every buffer is `[points or pixels of the height, channels, pitch]`, of `plane` elements.
  /// `slices` has one for each point of the depth: first its inputs, and then its results.
  void run_task(const Engine& engine, const WinogradPlan& plan, const Axis& width, const View& x,
                const View& y, const Tile& task, Offset pitch, Offset plane, float* scratch,
                Guard* guard) const {
    const WinogradKernels& kernels = engine.kernels<WinogradTable>().of[0];
    const GemmKernels& product = gemm_kernels(engine, DType::float32);
    const WinogradAxis& depth = plan.axes[0];
    const WinogradAxis& height = plan.axes[1];
    const Offset inputs = offset_of(x.shape[4]);
    const Offset outputs = offset_of(y.shape[4]);
    const Offset columns = offset_of(task.count[3]);
    const Offset row = std::max(inputs, outputs) * pitch;
    float* const points = scratch;
    float* const sums = points + plane;
    float* const slices = sums + plane;
    const Span w(task.first[3] - width.before, 1, columns + width.span() - 1, width.in, 1);
    // The columns outside the image stay 0.
    fill_here(engine, View::dense(points, DType::float32, {plane}), 0);

    std::array<Offset, kMostChannels> a_rows = {};
    std::array<Offset, kMostChannels> c_rows = {};
    std::array<Offset, kMostTaps> a_segments = {};
    std::array<Offset, kMostTaps> b_segments = {};
    OffsetGrid::evenly(outputs, 1).list(0, outputs, a_rows.data());
    OffsetGrid::evenly(outputs, pitch).list(0, outputs, c_rows.data());
    // The inner loop runs over the input channels, or with a single one, over the taps.
    const Offset taps = offset_of(width.kernel);
    const Offset dilation = taps > 1 ? offset_of(width.dilation) : 1;
    OffsetGrid::evenly(taps, Index{inputs} * outputs).list(0, taps, a_segments.data());
    OffsetGrid::evenly(taps, dilation).list(0, taps, b_segments.data());
    Gemm gemm = {.rows = outputs,
                 .a_rows = a_rows.data(),
                 .c_rows = c_rows.data(),
                 .columns = offset_of(round_up(columns, product.lanes)),
                 .segments = inputs == 1 ? 1 : taps,
                 .a_segments = a_segments.data(),
                 .b_segments = b_segments.data(),
                 .depth = inputs == 1 ? taps : inputs,
                 .a_step = outputs,
                 .b_step = inputs == 1 ? dilation : pitch};

    const auto input = [&](std::size_t i, Index tile) {
      const WinogradAxis& axis = plan.axes[i];
      return Span(axis.start(tile).in, axis.in_step, axis.points, x.shape[i + 1], x.strides[i + 1]);
    };
    const auto output = [&](std::size_t i, Index tile) {
      const WinogradAxis& axis = plan.axes[i];
      return Span(axis.start(tile).out, axis.out_step, axis.outputs, y.shape[i + 1],
                  y.strides[i + 1]);
    };
    const Span d_in = input(0, task.first[1]);
    const Span d_out = output(0, task.first[1]);
    for (Index tile = task.first[2]; tile < task.first[2] + task.count[2]; ++tile) {
      const Span h_in = input(1, tile);
      const Span h_out = output(1, tile);
      double peak = 0;
      kernels.to_points[depth.points / 2](
          {.from = x.at(task.first[0] * x.strides[0] + d_in.offset + h_in.offset + w.offset),
           .to = bytes(slices),
           .from_step = d_in.step,
           .to_step = plane,
           .pixels = d_in.count,
           .begin = d_in.begin,
           .end = d_in.end,
           .outer = {inputs, pitch, offset_of(x.strides[4])},
           .inner = {h_in.end - h_in.begin, row, h_in.step},
           .width = w.end - w.begin,
           .peak = guard != nullptr ? &peak : nullptr});
      if (guard != nullptr) {
        review_tiles(engine, *guard, plan, x, {task.first[0], task.first[1], tile, task.first[3]},
                     columns, peak);
      }
      gemm.a = weights_.data();
      for (float* slice = slices; slice != slices + depth.points * plane; slice += plane) {
        kernels.to_points[height.points / 2]({.from = bytes(slice),
                                              .to = bytes(points + w.begin),
                                              .from_step = row,
                                              .to_step = row,
                                              .pixels = h_in.count,
                                              .begin = h_in.begin,
                                              .end = h_in.end,
                                              .inner = {inputs, pitch, pitch},
                                              .width = w.end - w.begin});
        for (Offset point = 0; point < height.points; ++point) {
          gemm.b = bytes(points + point * row);
          gemm.c = bytes(sums + point * row);
          product.multiply(gemm);
          gemm.a += Index{sizeof(float)} * taps * inputs * outputs;
        }
        kernels.from_points[height.points / 2]({.from = bytes(sums),
                                                .to = bytes(slice),
                                                .from_step = row,
                                                .to_step = row,
                                                .pixels = h_out.count,
                                                .end = h_out.end,
                                                .inner = {outputs, pitch, pitch},
                                                .width = gemm.columns});
      }
      for (Offset channel = 0; channel < outputs; ++channel) {
        kernels.from_points[depth.points / 2](
            {.from = bytes(slices + channel * pitch),
             .to = y.at(task.first[0] * y.strides[0] + d_out.offset + h_out.offset + task.first[3] +
                        channel * y.strides[4]),
             .from_step = plane,
             .to_step = d_out.step,
             .pixels = d_out.count,
             .end = d_out.end,
             .inner = {h_out.end, h_out.step, row},
             .width = columns,
             .bias = bias_.data() + channel * kMostColumns * Index{sizeof(float)},
             .low = clamp_.low,
             .high = clamp_.high});
      }
    }
  }

  WinogradPoints points_;
  Clamp clamp_;
  Buffer weights_;
  /// A row of `kMostColumns` for each channel.
  Buffer bias_;
};

}  // namespace

bool wants_planes(const Filter& filter, const Window& window) {
  const auto& [d, h, w] = window.axes;
  // The last three tests ensure that each output has a tap on the input.
  const auto is_plain = [](const Axis& axis) {
    return axis.stride == 1 && axis.kernel <= kMostTaps && axis.dilation <= 64 &&
           axis.dilation <= axis.in && axis.before < axis.span() &&
           axis.out <= axis.in + axis.before;
  };
  const bool is_volume = window.taps() == 1 ? d.out > 1 : d.kernel > 1 && h.kernel > 1;
  return is_volume && !window.transposed && filter.weight.dtype == DType::float32 &&
         filter.groups() == 1 && std::max(filter.inputs(), filter.outputs()) <= kMostChannels &&
         filter.inputs() * filter.outputs() > 1 && w.out >= 32 &&
         std::ranges::all_of(window.axes, is_plain);
}

bool is_planar(const View& image) { return image.dtype == DType::float32 && image.strides[3] == 1; }

WinogradPoints points_for_planes(const Window& window) {
  WinogradPoints best = {1, 1, 1};
  for (std::size_t i = 0; i < 2; ++i) {
    Index fewest = 0;
    for (const std::uint8_t points : {4, 6, 8}) {
      const WinogradAxis axis(window.axes[i], false, points);
      if (axis.pieces > 1 || (fewest > 0 && axis.tiles * axis.points >= fewest)) continue;
      fewest = axis.tiles * axis.points;
      best[i] = static_cast<std::uint8_t>(axis.points);
    }
  }
  return best;
}

std::unique_ptr<Convolver> pack_planes(Engine& engine, const Filter& filter, const Window& window,
                                       WinogradPoints points) {
  return std::make_unique<PlanarVolumes>(engine, filter, window, points);
}

}  // namespace convkit::detail
