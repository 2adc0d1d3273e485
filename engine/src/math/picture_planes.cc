#include "math/picture_planes.h"

#include <algorithm>

#include "core/engine.h"

namespace convkit::detail {
namespace {

/// The visible part of a resized picture, with the same start.
PixelAxis visible(const PixelAxis& axis, Index outputs) {
  const Index start = std::max<Index>(axis.start, 0);
  return {start, std::min(outputs, axis.start + axis.size) - start};
}

/// How many planes from `first` on are the adjacent bytes of one pixel.
std::size_t interleaved(const PicturePlanes& picture, std::size_t first) {
  const View& view = picture.planes[first];
  std::size_t count = 1;
  for (; first + count < picture.planes.size() && (first > 0 || !picture.is_yuv); ++count) {
    const View& next = picture.planes[first + count];
    if (next.data != view.data + count || next.strides != view.strides) break;
  }
  return count;
}

/// Samples a row of `channels` interleaved planes into lines, for `columns` of the resized crop.
void sample_row(const PixelKernels& kernels, const TurnedGrid& grid, const PicturePlanes& picture,
                std::size_t plane, std::size_t channels, Index row, Range columns, float* lines) {
  const View& view = picture.planes[plane];
  const Shape& size = picture.planes[0].shape;
  const Index pitch = round_up(columns.count, kLineUnit);
  std::fill_n(lines, static_cast<Index>(channels) * pitch, 0.0F);
  const Index samples = grid.samples_across * grid.samples_down;
  const auto within = [](Index pixel, Index sample, Index count) {
    return static_cast<double>(pixel) +
           (static_cast<double>(sample) + 0.5) / static_cast<double>(count);
  };
  for (Index i = 0; i < samples; ++i) {
    const double u = within(columns.first, i % grid.samples_across, grid.samples_across);
    const double v = within(row, i / grid.samples_across, grid.samples_down);
    kernels.sample({.lines = lines,
                    .pitch = static_cast<Offset>(pitch),
                    .count = static_cast<Offset>(columns.count),
                    .channels = static_cast<int>(channels),
                    .plane = reinterpret_cast<const std::uint8_t*>(view.data),
                    .row_step = static_cast<std::int32_t>(view.strides[1]),
                    .step = static_cast<std::int32_t>(view.strides[2]),
                    .width = static_cast<std::int32_t>(size[2]),
                    .height = static_cast<std::int32_t>(size[1]),
                    .shift = picture.is_yuv && plane > 0 ? 1 : 0,
                    .x = static_cast<float>(grid.x + u * grid.across[0] + v * grid.down[0] - 0.5),
                    .y = static_cast<float>(grid.y + u * grid.across[1] + v * grid.down[1] - 0.5),
                    .dx = static_cast<float>(grid.across[0]),
                    .dy = static_cast<float>(grid.across[1]),
                    .weight = 1 / static_cast<float>(samples),
                    .fill = picture.fills[plane],
                    .is_nearest = grid.is_nearest});
  }
}

}  // namespace

void resample_planes(Engine& engine, const ResamplingRule& rule, const TurnedGrid* grid,
                     const PixelMapping& mapping, const View& y, const PicturePlanes& picture) {
  const std::size_t planes = picture.planes.size();
  PixelMapping last = mapping;
  last.rows = visible(mapping.rows, y.shape[1]);
  last.columns = visible(mapping.columns, y.shape[2]);
  last.alpha.reset();
  const Index pitch = round_up(last.columns.size, kLineUnit);
  const Index row_floats = static_cast<Index>(planes) * pitch;
  // A thread holds a strip of these rows, in which each channel is a line.
  const View lines = {nullptr,
                      DType::float32,
                      {1, last.rows.size, last.columns.size, static_cast<Index>(planes)},
                      {0, row_floats, 1, pitch}};
  const PixelResampler finish(engine, rule, last, y, lines);
  Index scratch_bytes = finish.scratch_bytes();

  // Each pair of pixels on an axis shares a sample of chroma.
  const auto halved_taps = [&](std::size_t axis, Index index, EmitTap emit) {
    if ((axis == 0 ? mapping.rows : mapping.columns).rule_axis < 0) return emit(index / 2, 1);
    rule.taps(axis, index, [&](Index source, double weight) { emit(source / 2, weight); });
  };
  std::array<std::optional<PixelResampler>, 3> readers;
  for (std::size_t i = 0; i < planes && grid == nullptr; ++i) {
    PixelMapping one = {.rows = mapping.rows, .columns = mapping.columns, .channel_count = 1};
    one.channels[0].gains[0] = 1;
    one.rows.start -= last.rows.start;
    one.columns.start -= last.columns.start;
    if (i > 0) {
      one.rows.rule_axis = 0;
      one.columns.rule_axis = 1;
    }
    readers[i].emplace(engine, i > 0 ? ResamplingRule{{}, halved_taps} : rule, one,
                       lines.sliced(3, 0, 1), picture.planes[i]);
    scratch_bytes = std::max(scratch_bytes, readers[i]->scratch_bytes());
  }

  const auto& kernels = engine.kernels<PixelKernels>();
  const Index height = std::clamp<Index>(24576 / row_floats, 4, 32);
  const Index strip_bytes = 4 * height * row_floats;
  const auto make_strip = [&](Index task, std::byte* scratch) {
    const Range band = {task * height, std::min(height, y.shape[1] - task * height)};
    const Index first = std::max<Index>(band.first - last.rows.start, 0);
    const Index count = std::min(band.first + band.count - last.rows.start, last.rows.size) - first;
    auto* const strip = reinterpret_cast<float*>(scratch);
    for (std::size_t i = 0; i < planes && grid == nullptr && count > 0; ++i) {
      readers[i]->run_rows(0, {first, count}, scratch + strip_bytes,
                           scratch + 4 * static_cast<Index>(i) * pitch);
    }
    for (Index row = 0; row < count; ++row) {
      float* const own = strip + row * row_floats;
      for (std::size_t i = 0, channels = 0; i < planes && grid != nullptr; i += channels) {
        channels = interleaved(picture, i);
        sample_row(kernels, *grid, picture, i, channels,
                   first + row + last.rows.start - mapping.rows.start,
                   {last.columns.start - mapping.columns.start, last.columns.size},
                   own + static_cast<Index>(i) * pitch);
      }
      if (picture.is_yuv)
        kernels.change_colours({own, static_cast<Offset>(pitch),
                                static_cast<Offset>(last.columns.size), picture.to_rgb});
    }
    finish.run_rows(0, band, scratch + strip_bytes, nullptr, scratch);
  };
  engine.parallel(ceil_div(y.shape[1], height),
                  engine.threads_for(4 * static_cast<double>(y.size())),
                  strip_bytes + scratch_bytes, make_strip);
}

}  // namespace convkit::detail
