// Each row of the result is made by a sum of rows and a filter along the row. The sum comes first
// unless the picture grows taller, so that the filter, which has to gather, sees the fewer rows.
#include "math/pixel_resampler.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "core/engine.h"
#include "kernels/copy.h"
#include "kernels/pixels.h"
#include "math/staging_buffer.h"

namespace convkit::detail {
namespace {

Offset offset(Index value) { return static_cast<Offset>(value); }

/// Rows of one picture.
struct Rows {
  Rows(const View& view, Index image)
      : data(view.at(image * view.strides[0])),
        is_bytes(view.dtype == DType::uint8),
        row_bytes(offset(view.strides[1]) * (is_bytes ? 1 : 4)),
        step(offset(view.strides[2])),
        channel_step(offset(view.strides[3])),
        channels(offset(view.shape[3])) {}

  [[nodiscard]] std::byte* at(Offset row, Offset column = 0, Offset channel = 0) const {
    return data + (row - first_row) * row_bytes +
           (column * step + channel * channel_step) * (is_bytes ? 1 : 4);
  }
  /// Whether it has `count` channels, and no gaps along a row.
  [[nodiscard]] bool is_packed(Offset count) const {
    return channels == count && step == count && (count == 1 || channel_step == 1);
  }

  std::byte* data;
  bool is_bytes;
  Offset row_bytes;
  Offset step;
  Offset channel_step;
  Offset channels;
  /// The row that `data` points to.
  Offset first_row = 0;
};

}  // namespace

/// Makes consecutive rows of one picture, on one thread.
class PixelResampler::Band {
 public:
  Band(const PixelResampler& job, Index image, Offset first, std::byte* scratch, std::byte* to,
       std::byte* from)
      : job_(job),
        image_(image),
        x_(job.x_, image),
        y_(job.y_, image),
        lines_(reinterpret_cast<float*>(scratch)),
        source_(lines_ + job.floats_ - 3 * job.source_floats_),
        ring_numbers_(reinterpret_cast<Offset*>(lines_ + job.floats_)),
        taps_(reinterpret_cast<RowTap*>(ring_numbers_ + job.ring_rows_)) {
    x_.data = x_.at(offset(job.rows_.source_begin), offset(job.columns_.source_begin));
    if (from != nullptr) {
      x_.data = from;
      x_.first_row = std::max<Offset>(first - job.rows_.begin, 0);
    }
    if (to != nullptr) {
      y_.data = to;
      y_.first_row = first;
    }
    std::fill(source_ + job.columns_.source_count,
              source_ + (job.mapping_.alpha ? 3 : 1) * job.source_floats_, 0.0F);
    std::fill_n(ring_numbers_, job.ring_rows_, -1);
  }

  void make_row(Offset row) {
    const TapTable& columns = job_.columns_;
    const bool is_direct = !y_.is_bytes && y_.step == 1;
    const Offset j = row - job_.rows_.begin;
    const bool is_picture = j >= 0 && j < job_.rows_.count;
    is_weighted_ = is_picture && job_.mapping_.alpha && !has_even_alpha(j);
    if (is_picture && job_.ring_rows_ > 0) fill_ring(j);
    if (is_weighted_) make_line(line(kOpacityLine), job_.lines_, j);
    for (Offset c = 0; c < job_.lines_; ++c) {
      float* to = is_direct ? reinterpret_cast<float*>(y_.at(row, 0, c)) : line(c);
      const auto fill = [&](Offset begin, Offset end) {
        if (begin == end) return;
        job_.kernels_.sum_floats({to + begin, x_.data, 1, end - begin, taps_, 0, channel(c).fill});
      };
      if (!is_picture) {
        fill(0, job_.width_);
        continue;
      }
      fill(0, columns.begin);
      fill(columns.begin + columns.count, job_.width_);
      make_line(to + columns.begin, c, j);
      if (is_weighted_ && c < 3) divide_by_opacity(to + columns.begin, channel(c));
    }
    if (!is_direct) write(row);
  }

 private:
  [[nodiscard]] float* line(Offset index) const { return lines_ + index * job_.pitch_; }
  [[nodiscard]] const PixelMapping::Channel& channel(Offset c) const {
    return job_.mapping_.channels[static_cast<std::size_t>(c)];
  }

  /// Whether all the pixels that output `j` mixes have one alpha, as those of a photo do.
  [[nodiscard]] bool has_even_alpha(Offset j) const {
    const Offset first = offset(job_.rows_.first[j]);
    bool is_even = x_.is_bytes;
    for (Offset t = 0; t < job_.rows_.width && is_even; ++t) {
      if (job_.rows_.weight(j, t) == 0) continue;
      is_even = job_.kernels_.all_equal(x_.at(first + t, 0, 3), x_.step, job_.columns_.source_count,
                                        *x_.at(first, 0, 3));
    }
    return is_even;
  }

  /// Makes output `j` of channel `c`, or past the last channel, of the opacities.
  void make_line(float* to, Offset c, Offset j) const {
    const Offset first = offset(job_.rows_.first[j]);
    if (job_.ring_rows_ == 0) return read(to, c, first, j);
    RowTap* tap = taps_;
    for (Offset t = 0; t < job_.ring_rows_; ++t) {
      const float weight = job_.rows_.weight(j, t);
      if (weight != 0) *tap++ = {4 * (kept(first + t, c) - lines_), weight};
    }
    job_.kernels_.sum_floats(
        {to, reinterpret_cast<std::byte*>(lines_), 1, job_.columns_.count, taps_, tap - taps_, 0});
  }

  /// Sums `count` pixels of the source's rows from `first` on with the weights of output `j`, or
  /// takes that one row if `j` is negative.
  void sum_rows(float* to, Offset count, const PixelMapping::Channel& channel, Offset first,
                Offset j) const {
    RowTap* tap = taps_;
    for (Offset k = 0; k < x_.channels; ++k) {
      const float gain = channel.gains[static_cast<std::size_t>(k)];
      for (Offset t = 0; gain != 0 && t < (j < 0 ? 1 : job_.rows_.width); ++t) {
        const float weight = j < 0 ? 1 : job_.rows_.weight(j, t);
        if (weight != 0) *tap++ = {x_.at(first + t, 0, k) - x_.data, gain * weight};
      }
    }
    (x_.is_bytes ? job_.kernels_.sum_bytes : job_.kernels_.sum_floats)(
        {to, x_.data, x_.step, count, taps_, tap - taps_, channel.bias});
  }

  /// The same into `source_`, with each pixel weighted by its opacity.
  void sum_weighted_rows(const PixelMapping::Channel& channel, Offset first, Offset j) const {
    const Offset count = job_.columns_.source_count;
    float* colour = source_ + job_.source_floats_;
    float* alpha = colour + job_.source_floats_;
    std::fill_n(source_, count, 0.0F);
    for (Offset t = 0; t < (j < 0 ? 1 : job_.rows_.width); ++t) {
      const float weight = j < 0 ? 1 : job_.rows_.weight(j, t);
      if (weight == 0) continue;
      sum_rows(colour, count, channel, first + t, -1);
      sum_rows(alpha, count, *job_.mapping_.alpha, first + t, -1);
      job_.kernels_.add_weighted({source_, colour, alpha, count, weight});
    }
  }

  /// Sums rows as `sum_rows` does, and filters the sum.
  void read(float* to, Offset c, Offset first, Offset j) const {
    const TapTable& columns = job_.columns_;
    if (is_weighted_ && (c < 3 || c == job_.lines_)) {
      sum_weighted_rows(c < job_.lines_ ? channel(c) : PixelMapping::Channel{.bias = 1}, first, j);
      if (!job_.filters_) std::copy_n(source_, columns.count, to);
    } else {
      sum_rows(job_.filters_ ? source_ : to, job_.filters_ ? columns.source_count : columns.count,
               channel(c), first, j);
    }
    if (!job_.filters_) return;
    job_.kernels_.filter(
        {to, source_, columns.count, columns.first, columns.weights, columns.width});
  }

  [[nodiscard]] float* kept(Offset row, Offset c) const {
    return line(kRingLine + row % job_.ring_rows_ * job_.ring_lines_ + c);
  }

  /// Filters the rows that output `j` needs and the ring lacks.
  void fill_ring(Offset j) const {
    for (Offset t = 0; t < job_.ring_rows_; ++t) {
      const Offset row = offset(job_.rows_.first[j]) + t;
      const Offset number = 2 * row + (is_weighted_ ? 1 : 0);
      Offset& held = ring_numbers_[row % job_.ring_rows_];
      if (job_.rows_.weight(j, t) == 0 || std::exchange(held, number) == number) continue;
      for (Offset c = 0; c < job_.lines_ + (is_weighted_ ? 1 : 0); ++c)
        read(kept(row, c), c, row, -1);
    }
  }

  /// The negative weights of a cubic filter can bring the opacities' sum near 0. So the quotient is
  /// kept within what that filter gives on opaque pixels, which overshoots by less than a half.
  void divide_by_opacity(float* to, const PixelMapping::Channel& channel) const {
    float middle = 127.5F;
    float range = 255;
    if (!y_.is_bytes) {
      const float gain = std::accumulate(channel.gains.begin(), channel.gains.end(), 0.0F);
      middle = channel.bias + gain * middle;
      range *= std::abs(gain);
    }
    job_.kernels_.divide(
        {to, line(kOpacityLine), job_.columns_.count, middle - range, middle + range});
  }

  /// Returns a row of the background as 4-byte pixels, which it may have to make in `spare`.
  const std::byte* background(Offset row, std::byte* spare) const {
    if (job_.mapping_.background == nullptr) return nullptr;
    const Rows under(*job_.mapping_.background, image_);
    if (under.is_packed(4)) return under.at(row);
    const RowTap whole = {0, 1};
    for (Offset c = 0; c < under.channels; ++c) {
      job_.kernels_.sum_bytes(
          {line(4 + c), under.at(row, 0, c), under.step, job_.width_, &whole, 1});
    }
    job_.kernels_.pack({spare, line(4), job_.pitch_, under.channels, job_.width_});
    return spare;
  }

  void write(Offset row) const {
    const PixelKernels& kernels = job_.kernels_;
    std::byte* to = y_.at(row);
    Plane plane = {to,
                   reinterpret_cast<std::byte*>(lines_),
                   job_.y_.dtype,
                   job_.y_.dtype,
                   {job_.width_, y_.step, 1},
                   {y_.channels, y_.channel_step, job_.pitch_}};
    if (y_.is_bytes) {
      auto* spare = reinterpret_cast<std::byte*>(line(7));
      std::byte* pixels = y_.is_packed(4) ? to : spare;
      kernels.pack({pixels, lines_, job_.pitch_, job_.lines_, job_.width_, background(row, spare)});
      if (pixels == to) return;
      if (y_.is_packed(1) || y_.is_packed(3)) {
        return kernels.narrow(to, pixels, y_.channels, job_.width_);
      }
      plane.from = pixels;
      plane.rows.from = 4;
      plane.columns.from = 1;
    } else if (y_.is_packed(3)) {
      return kernels.interleave(reinterpret_cast<float*>(to), lines_, job_.pitch_, job_.width_);
    }
    job_.copies_.copy(plane);
  }

  const PixelResampler& job_;
  Index image_;
  Rows x_;
  Rows y_;
  float* lines_;
  float* source_;
  Offset* ring_numbers_;
  RowTap* taps_;
  /// Whether the colours of the row that is being made are weighted by alpha.
  bool is_weighted_ = false;
};

PixelResampler::PixelResampler(Engine& engine, const ResamplingRule& rule,
                               const PixelMapping& mapping, const View& y, const View& x)
    : kernels_(engine.kernels<PixelKernels>()),
      copies_(engine.kernels<CopyKernels>()),
      mapping_(mapping),
      y_(y),
      x_(x),
      rows_(engine, rule, mapping.rows, x.shape[1], y.shape[1]),
      columns_(engine, rule, mapping.columns, x.shape[2], y.shape[2]) {}

void PixelResampler::run_rows(Index image, Range band, std::byte* scratch, std::byte* to,
                              std::byte* from) const {
  Band maker(*this, image, offset(band.first), scratch, to, from);
  for (Index row = band.first; row < band.first + band.count; ++row) maker.make_row(offset(row));
}

void PixelResampler::run(Engine& engine) const {
  const Index height = y_.shape[1];
  const int threads =
      engine.threads_for(static_cast<double>(y_.size()) + 0.1 * static_cast<double>(x_.size()));
  const Index bands = threads == 1 ? 1 : std::min<Index>(height, 4 * threads);
  engine.parallel(y_.shape[0] * bands, threads, scratch_bytes_, [&](Index i, std::byte* scratch) {
    run_rows(i / bands, piece_of(height, 1, bands, i % bands), scratch);
  });
}

}  // namespace convkit::detail
