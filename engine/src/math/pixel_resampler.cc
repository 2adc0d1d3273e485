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

/// The taps of the visible outputs of one axis, as `LineFilter` takes them.
class TapTable {
 public:
  TapTable(Engine& engine, const ResamplingRule& rule, const PixelMapping::Axis& axis, Index inputs,
           Index outputs)
      : begin(offset(std::max<Index>(axis.start, 0))),
        count(offset(std::min(outputs, axis.start + axis.size)) - begin),
        firsts_(engine, DType::int64, {round_up(count, 4)}),
        first(firsts_.as<Index>()) {
    std::fill_n(first, round_up(count, 4), 0);
    // An output with more taps than the table has room for starts it again, wider.
    for (Offset j = 0, needed = 2; j<count; j = needed> width ? 0 : j + 1) {
      if (needed > width) {
        width = needed + needed % 2;
        const View& table =
            weights_.emplace(engine, DType::float32, Shape{round_up(count, 4), width}).view();
        weights = weights_->as<float>();
        std::memset(weights, 0, static_cast<std::size_t>(table.size()) * sizeof(float));
      }
      Index start = -1;
      const auto add = [&](Index source, double value) {
        if (value == 0) return;
        if (start < 0) start = first[j] = source;
        const Offset tap = offset(source - start);
        needed = std::max(needed, tap + 1);
        if (tap < width) weight(j, tap) += static_cast<float>(value);
      };
      const Index index = begin + j - axis.start;
      if (axis.rule_axis < 0) {
        add(index, 1);
      } else {
        rule.taps(static_cast<std::size_t>(axis.rule_axis), index, add);
      }
    }
    const auto [least, most] = std::minmax_element(first, first + count);
    source_begin = *least;
    source_count = offset(std::min(*most + width, inputs) - source_begin);
    for (Offset j = 0; j < count; ++j) first[j] -= source_begin;
  }

  [[nodiscard]] float& weight(Offset j, Offset tap) const {
    return weights[(j & ~3) * width + (tap & ~1) * 4 + (j & 3) * 2 + (tap & 1)];
  }

  const Offset begin;
  const Offset count;

 private:
  Scratch firsts_;
  std::optional<Scratch> weights_;

 public:
  /// It counts from `source_begin`, the first input that any output needs.
  Index* const first;
  float* weights = nullptr;
  Offset width = 0;
  Index source_begin = 0;
  Offset source_count = 0;
};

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
    return data + row * row_bytes + (column * step + channel * channel_step) * (is_bytes ? 1 : 4);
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
};

constexpr Offset kOpacityLine = 8;
constexpr Offset kRingLine = 9;

struct Job {
  const PixelKernels& kernels;
  const CopyKernels& copies;
  const PixelMapping& mapping;
  const View& y;
  const View& x;
  const TapTable& rows;
  const TapTable& columns;
  Offset width = offset(y.shape[2]);
  Offset lines = offset(mapping.channel_count);
  bool filters = mapping.columns.rule_axis >= 0;
  /// How many filtered rows are kept for the rows below, or 0 if the sum comes first.
  Offset ring_rows = filters && mapping.rows.size > x.shape[1] ? rows.width : 0;
  /// With alpha, a line of the summed opacities follows the channels.
  Offset ring_lines = lines + (mapping.alpha ? 1 : 0);
  // A thread's scratch memory holds four lines of the result, one of 4-byte pixels, three of the
  // background, one of opacities, the ring, three lines of the source, the number of each row in
  // the ring, and the taps.
  Offset pitch = offset(round_up(width, kLineUnit) + kLineUnit);
  Index source_floats = round_up(Index{columns.source_count} + columns.width, kLineUnit);
  Index floats = Index{pitch} * (kRingLine + ring_rows * ring_lines) + 3 * source_floats;
  Index scratch_bytes =
      4 * floats + Index{sizeof(Offset)} * ring_rows + Index{sizeof(RowTap)} * 4 * rows.width;
};

/// Makes consecutive rows of one picture, on one thread.
class Band {
 public:
  Band(const Job& job, Index image, std::byte* scratch)
      : job_(job),
        image_(image),
        x_(job.x, image),
        y_(job.y, image),
        lines_(reinterpret_cast<float*>(scratch)),
        source_(lines_ + job.floats - 3 * job.source_floats),
        ring_numbers_(reinterpret_cast<Offset*>(lines_ + job.floats)),
        taps_(reinterpret_cast<RowTap*>(ring_numbers_ + job.ring_rows)) {
    x_.data = x_.at(offset(job.rows.source_begin), offset(job.columns.source_begin));
    std::fill(source_ + job.columns.source_count,
              source_ + (job.mapping.alpha ? 3 : 1) * job.source_floats, 0.0F);
    std::fill_n(ring_numbers_, job.ring_rows, -1);
  }

  void make_row(Offset row) {
    const TapTable& columns = job_.columns;
    const bool is_direct = !y_.is_bytes && y_.step == 1;
    const Offset j = row - job_.rows.begin;
    const bool is_picture = j >= 0 && j < job_.rows.count;
    is_weighted_ = is_picture && job_.mapping.alpha && !has_even_alpha(j);
    if (is_picture && job_.ring_rows > 0) fill_ring(j);
    if (is_weighted_) make_line(line(kOpacityLine), job_.lines, j);
    for (Offset c = 0; c < job_.lines; ++c) {
      float* to = is_direct ? reinterpret_cast<float*>(y_.at(row, 0, c)) : line(c);
      const auto fill = [&](Offset begin, Offset end) {
        if (begin == end) return;
        job_.kernels.sum_floats({to + begin, x_.data, 1, end - begin, taps_, 0, channel(c).fill});
      };
      if (!is_picture) {
        fill(0, job_.width);
        continue;
      }
      fill(0, columns.begin);
      fill(columns.begin + columns.count, job_.width);
      make_line(to + columns.begin, c, j);
      if (is_weighted_ && c < 3) divide_by_opacity(to + columns.begin, channel(c));
    }
    if (!is_direct) write(row);
  }

 private:
  [[nodiscard]] float* line(Offset index) const { return lines_ + index * job_.pitch; }
  [[nodiscard]] const PixelMapping::Channel& channel(Offset c) const {
    return job_.mapping.channels[static_cast<std::size_t>(c)];
  }

  /// Whether all the pixels that output `j` mixes have one alpha, as those of a photo do.
  [[nodiscard]] bool has_even_alpha(Offset j) const {
    const Offset first = offset(job_.rows.first[j]);
    bool is_even = x_.is_bytes;
    for (Offset t = 0; t < job_.rows.width && is_even; ++t) {
      if (job_.rows.weight(j, t) == 0) continue;
      is_even = job_.kernels.all_equal(x_.at(first + t, 0, 3), x_.step, job_.columns.source_count,
                                       *x_.at(first, 0, 3));
    }
    return is_even;
  }

  /// Makes output `j` of channel `c`, or past the last channel, of the opacities.
  void make_line(float* to, Offset c, Offset j) const {
    const Offset first = offset(job_.rows.first[j]);
    if (job_.ring_rows == 0) return read(to, c, first, j);
    RowTap* tap = taps_;
    for (Offset t = 0; t < job_.ring_rows; ++t) {
      const float weight = job_.rows.weight(j, t);
      if (weight != 0) *tap++ = {4 * (kept(first + t, c) - lines_), weight};
    }
    job_.kernels.sum_floats(
        {to, reinterpret_cast<std::byte*>(lines_), 1, job_.columns.count, taps_, tap - taps_, 0});
  }

  /// Sums `count` pixels of the source's rows from `first` on with the weights of output `j`, or
  /// takes that one row if `j` is negative.
  void sum_rows(float* to, Offset count, const PixelMapping::Channel& channel, Offset first,
                Offset j) const {
    RowTap* tap = taps_;
    for (Offset k = 0; k < x_.channels; ++k) {
      const float gain = channel.gains[static_cast<std::size_t>(k)];
      for (Offset t = 0; gain != 0 && t < (j < 0 ? 1 : job_.rows.width); ++t) {
        const float weight = j < 0 ? 1 : job_.rows.weight(j, t);
        if (weight != 0) *tap++ = {x_.at(first + t, 0, k) - x_.data, gain * weight};
      }
    }
    (x_.is_bytes ? job_.kernels.sum_bytes : job_.kernels.sum_floats)(
        {to, x_.data, x_.step, count, taps_, tap - taps_, channel.bias});
  }

  /// The same into `source_`, with each pixel weighted by its opacity.
  void sum_weighted_rows(const PixelMapping::Channel& channel, Offset first, Offset j) const {
    const Offset count = job_.columns.source_count;
    float* colour = source_ + job_.source_floats;
    float* alpha = colour + job_.source_floats;
    std::fill_n(source_, count, 0.0F);
    for (Offset t = 0; t < (j < 0 ? 1 : job_.rows.width); ++t) {
      const float weight = j < 0 ? 1 : job_.rows.weight(j, t);
      if (weight == 0) continue;
      sum_rows(colour, count, channel, first + t, -1);
      sum_rows(alpha, count, *job_.mapping.alpha, first + t, -1);
      job_.kernels.add_weighted({source_, colour, alpha, count, weight});
    }
  }

  /// Sums rows as `sum_rows` does, and filters the sum.
  void read(float* to, Offset c, Offset first, Offset j) const {
    const TapTable& columns = job_.columns;
    if (is_weighted_ && (c < 3 || c == job_.lines)) {
      sum_weighted_rows(c < job_.lines ? channel(c) : PixelMapping::Channel{.bias = 1}, first, j);
      if (!job_.filters) std::copy_n(source_, columns.count, to);
    } else {
      sum_rows(job_.filters ? source_ : to, job_.filters ? columns.source_count : columns.count,
               channel(c), first, j);
    }
    if (!job_.filters) return;
    job_.kernels.filter(
        {to, source_, columns.count, columns.first, columns.weights, columns.width});
  }

  [[nodiscard]] float* kept(Offset row, Offset c) const {
    return line(kRingLine + row % job_.ring_rows * job_.ring_lines + c);
  }

  /// Filters the rows that output `j` needs and the ring lacks.
  void fill_ring(Offset j) const {
    for (Offset t = 0; t < job_.ring_rows; ++t) {
      const Offset row = offset(job_.rows.first[j]) + t;
      const Offset number = 2 * row + (is_weighted_ ? 1 : 0);
      Offset& held = ring_numbers_[row % job_.ring_rows];
      if (job_.rows.weight(j, t) == 0 || std::exchange(held, number) == number) continue;
      for (Offset c = 0; c < job_.lines + (is_weighted_ ? 1 : 0); ++c)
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
    job_.kernels.divide(
        {to, line(kOpacityLine), job_.columns.count, middle - range, middle + range});
  }

  /// Returns a row of the background as 4-byte pixels, which it may have to make in `spare`.
  const std::byte* background(Offset row, std::byte* spare) const {
    if (job_.mapping.background == nullptr) return nullptr;
    const Rows under(*job_.mapping.background, image_);
    if (under.is_packed(4)) return under.at(row);
    const RowTap whole = {0, 1};
    for (Offset c = 0; c < under.channels; ++c) {
      job_.kernels.sum_bytes({line(4 + c), under.at(row, 0, c), under.step, job_.width, &whole, 1});
    }
    job_.kernels.pack({spare, line(4), job_.pitch, under.channels, job_.width});
    return spare;
  }

  void write(Offset row) const {
    const PixelKernels& kernels = job_.kernels;
    std::byte* to = y_.at(row);
    Plane plane = {to,
                   reinterpret_cast<std::byte*>(lines_),
                   job_.y.dtype,
                   job_.y.dtype,
                   {job_.width, y_.step, 1},
                   {y_.channels, y_.channel_step, job_.pitch}};
    if (y_.is_bytes) {
      auto* spare = reinterpret_cast<std::byte*>(line(7));
      std::byte* pixels = y_.is_packed(4) ? to : spare;
      kernels.pack({pixels, lines_, job_.pitch, job_.lines, job_.width, background(row, spare)});
      if (pixels == to) return;
      if (y_.is_packed(1) || y_.is_packed(3)) {
        return kernels.narrow(to, pixels, y_.channels, job_.width);
      }
      plane.from = pixels;
      plane.rows.from = 4;
      plane.columns.from = 1;
    } else if (y_.is_packed(3)) {
      return kernels.interleave(reinterpret_cast<float*>(to), lines_, job_.pitch, job_.width);
    }
    job_.copies.copy(plane);
  }

  const Job& job_;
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

}  // namespace

void resample_pixels(Engine& engine, const ResamplingRule& rule, const PixelMapping& mapping,
                     const View& y, const View& x) {
  const Index height = y.shape[1];
  const TapTable rows(engine, rule, mapping.rows, x.shape[1], height);
  const TapTable columns(engine, rule, mapping.columns, x.shape[2], y.shape[2]);
  const Job job = {
      engine.kernels<PixelKernels>(), engine.kernels<CopyKernels>(), mapping, y, x, rows, columns};
  const int threads =
      engine.threads_for(static_cast<double>(y.size()) + 0.1 * static_cast<double>(x.size()));
  const Index bands = threads == 1 ? 1 : std::min<Index>(height, 4 * threads);
  engine.parallel(y.shape[0] * bands, threads, job.scratch_bytes, [&](Index i, std::byte* scratch) {
    Band band(job, i / bands, scratch);
    const Offset end = offset(height * (i % bands + 1) / bands);
    for (Offset row = offset(height * (i % bands) / bands); row < end; ++row) band.make_row(row);
  });
}

}  // namespace convkit::detail
