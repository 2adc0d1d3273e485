#include "math/sampler.h"

#include <algorithm>

#include "core/axes.h"
#include "core/copy.h"

namespace convkit::detail {
namespace {

Index pixels_of(const View& view) { return product(view.shape, 2, view.rank()); }

/// Vectors along the channels need both views channels-last. That is worth a copy unless the
/// channels are few, or the samples touch only a small part of the image.
bool wants_adjacent_channels(const View& image, const View& samples) {
  return image.shape[1] >= 4 && (image.strides[1] == 1 || samples.size() >= image.size() / 16);
}

StagingBuffer stage(Engine& engine, const View& view, bool written, bool adjacent) {
  return {engine,
          written ? StagingBuffer::Use::write : StagingBuffer::Use::read,
          view.permuted(channels_last_axes(view.rank(), Layout::channels_first)),
          compute_type(view.dtype),
          {view.shape[0], pixels_of(view), view.shape[1]},
          adjacent ? StagingBuffer::Strides::adjacent_last : StagingBuffer::Strides::any};
}

SampleRows rows_at(const View& view, Index item, Index row, Index channel) {
  const Dims& strides = view.strides;
  return {view.at(item * strides[0] + row * strides[1] + channel * strides[2]),
          static_cast<Offset>(strides[1]), static_cast<Offset>(strides[2])};
}

}  // namespace

Sampler::Sampler(Engine& engine, Writes writes, const View& image, const View& samples)
    : engine_(engine),
      writes_(writes),
      dtype_(compute_type(image.dtype)),
      kernels_(engine.kernels<SamplingTable>().of[dtype_ == DType::float64 ? 1 : 0]),
      image_(
          stage(engine, image, writes == Writes::image, wants_adjacent_channels(image, samples))),
      samples_(stage(engine, samples, writes == Writes::samples,
                     wants_adjacent_channels(image, samples))),
      zeros_(engine, dtype_, {image.shape[1]}) {
  if (pixels_of(image) > kSamplePixels) {
    fail(ErrorCode::unsupported, "an image to sample may have at most {} pixels, got {}",
         {kSamplePixels, image.shape});
  }
  fill(engine, zeros_.view(), 0);
  if (writes == Writes::image) fill(engine, image_.view(), 0);
}

void Sampler::parallel(double taps_a_point, bool items_share_images,
                       FunctionRef<void(const Task&)> run) const {
  const Index items = samples_.view().shape[0];
  const Index channels = samples_.view().shape[2];
  const int threads = engine_.threads_for(static_cast<double>(items * points()) * taps_a_point *
                                          (4 + static_cast<double>(channels) / 4));
  const bool spreads = writes_ == Writes::image;
  const Index items_a_task = !spreads             ? ceil_div(4 * kSamplePoints, points())
                             : items_share_images ? items
                                                  : 1;
  const Index item_parts = ceil_div(items, items_a_task);
  const Index points_a_task = spreads ? points() : 4 * kSamplePoints;
  const Index point_parts = ceil_div(points(), points_a_task);
  // Each part of the channels makes the taps again, so there are no more parts than threads.
  const Index channels_a_task =
      spreads ? round_up(ceil_div(channels, ceil_div(threads, item_parts)), 16) : channels;
  const Index channel_parts = ceil_div(channels, channels_a_task);
  engine_.parallel(item_parts * point_parts * channel_parts, threads, sizeof(SampleTaps),
                   [&](Index index, std::byte* scratch) {
                     const Index channel = index % channel_parts * channels_a_task;
                     const Index point = index / channel_parts % point_parts * points_a_task;
                     const Index item = index / channel_parts / point_parts * items_a_task;
                     Task task = {item,
                                  point,
                                  std::min(points(), point + points_a_task),
                                  channel,
                                  std::min(channels_a_task, channels - channel),
                                  *reinterpret_cast<SampleTaps*>(scratch)};
                     for (; task.item < std::min(items, item + items_a_task); ++task.item)
                       run(task);
                   });
}

SampleOperands Sampler::operands(const Task& task, Index image, Index point) const {
  return {rows_at(image_.view(), image, 0, task.first_channel),
          rows_at(samples_.view(), task.item, point, task.first_channel),
          static_cast<Offset>(task.channels), zeros_.view().data};
}

void Sampler::commit() const {
  if (writes_ == Writes::samples) samples_.commit();
  if (writes_ == Writes::image) image_.commit();
}

}  // namespace convkit::detail
