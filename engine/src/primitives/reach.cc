#include "primitives/reach.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/copy.h"
#include "math/pad.h"
#include "primitives/conv.h"
#include "primitives/copy.h"
#include "primitives/elementwise.h"
#include "primitives/fourier.h"
#include "primitives/gather.h"
#include "primitives/matmul.h"
#include "primitives/normalize.h"
#include "primitives/pad.h"
#include "primitives/pool.h"
#include "primitives/quantize.h"
#include "primitives/recurrent.h"
#include "primitives/reduce.h"
#include "primitives/resize.h"
#include "primitives/softmax.h"
#include "primitives/views.h"

namespace convkit::detail {
namespace {

using Kind = Reach::Kind;

/// The place in a `Window` of an image's `axis`, or `kAxes` for its batch axis.
std::size_t window_axis(const Geometry& geometry, std::size_t axis) {
  const ImageLayout& images = geometry.images;
  const std::size_t end = geometry.output.size() - (images.channels_first() ? 0 : 1);
  return axis + images.size().size() < end ? kAxes : axis + kAxes - end;
}

/// Works out one node's reach. Each rule returns whether the node has one.
class Rules {
 public:
  Rules(Views inputs, const Shape& shape, std::span<std::size_t> axes)
      : inputs_(inputs), shape_(shape), axes_(axes) {
    while (axes[reach.main] == kNoAxis) ++reach.main;
    from_ = reach.axis = axes[reach.main];
  }

  bool apply(const Primitive& p) {
    if (const auto* map = p.as<Elementwise>()) note(map->first, map->steps);
    if (p.as<Elementwise>() || p.as<Cast>() || p.as<Broadcast>() || p.as<Quantize>() ||
        p.as<Dequantize>()) {
      return broadcasts();
    }
    if (p.as<MatMul>()) return product();
    if (const auto* concat = p.as<Concat>()) return joins(*concat);
    if (const auto* gather = p.as<Gather>()) return gathers(*gather);
    if (const auto* norm = p.as<Normalize>()) {
      if (norm->kind == Normalize::Kind::layer) return !has(axis_bits(norm->axes)) && broadcasts();
      return norm->kind == Normalize::Kind::group && from_ == 0 && first_alone(inputs_.size());
    }
    if (const auto* conv = p.as<Conv>()) {
      note(conv->clamp.low, conv->post_ops);
      reach.numbers.push_back(conv->clamp.high);
      return first_alone(Conv::kPostOps) && slides(conv->geometry, Kind::conv) &&
             align(Conv::kPostOps);
    }
    if (const auto* layer = p.as<Recurrent>()) return recurs(*layer);

    if (!first_alone(inputs_.size())) return false;
    if (const auto* pool = p.as<Pool>()) return slides(pool->geometry, Kind::pool);
    if (const auto* pad = p.as<Pad>()) return pads(*pad);
    if (const auto* resize = p.as<Resize>()) return resizes(resize->how);
    if (const auto* slice = p.as<Slice>()) return slices(*slice);
    if (const auto* fourier = p.as<Fourier>()) return transforms(*fourier);
    if (p.as<Reshape>()) return reshapes();
    if (const auto* permute = p.as<Permute>()) {
      reach.axis = static_cast<std::size_t>(inverse_axes(permute->order())[from_]);
      return true;
    }
    if (const auto* reduce = p.as<Reduce>()) return acts_on(reduce->axes);
    if (const auto* arg = p.as<ArgMax>()) return acts_on(bit_of(arg->axis));
    if (const auto* softmax = p.as<Softmax>()) return acts_on(bit_of(softmax->axis));
    if (const auto* sum = p.as<CumSum>()) return acts_on(bit_of(sum->axis));
    const auto* top = p.as<TopK>();
    return top != nullptr && acts_on(1U << top->axis);
  }

  Reach reach;

 private:
  [[nodiscard]] const Shape& input() const { return inputs_[reach.main].shape; }
  [[nodiscard]] bool has(unsigned axes) const { return (axes >> from_ & 1U) != 0; }
  [[nodiscard]] unsigned bit_of(Index axis) const {
    return 1U << resolve_axis(axis, input().size());
  }

  void note(double number, const PostOps& steps) {
    reach.numbers.push_back(number);
    for (std::size_t i = 0; i < steps.size(); ++i) {
      reach.numbers.push_back(steps[i].b);
      reach.numbers.push_back(steps[i].c);
    }
  }

  void set_ratio(Index in, Index out) {
    reach.in = in / std::gcd(in, out);
    reach.out = out / std::gcd(in, out);
  }

  /// Whether the first input arrives in rows, and no other before `end` does.
  [[nodiscard]] bool first_alone(std::size_t end) const {
    for (std::size_t i = 1; i < std::min(end, axes_.size()); ++i) {
      if (axes_[i] != kNoAxis) return false;
    }
    return reach.main == 0;
  }

  /// Lines up the inputs from `first` on with the result, as broadcasting does.
  bool align(std::size_t first) {
    for (std::size_t i = first; i < inputs_.size(); ++i) {
      if (!inputs_.has(i)) continue;
      const Shape& shape = inputs_[i].shape;
      const std::size_t own = reach.axis + shape.size() - shape_.size();
      const bool spans = own < shape.size() && shape[own] == shape_[reach.axis];
      if (axes_[i] != kNoAxis && (axes_[i] != own || !spans)) return false;
      if (spans && shape[own] > 1) axes_[i] = own;
    }
    return true;
  }

  bool broadcasts() {
    reach.axis += shape_.size() - input().size();
    return align(0);
  }

  /// For a primitive that works along the axes whose bits are set, and may drop them.
  bool acts_on(unsigned axes) {
    if (shape_.size() < input().size()) reach.axis -= std::popcount(axes & ((1U << from_) - 1));
    return !has(axes);
  }

  bool product() {
    const std::size_t from_end = input().size() - from_;
    if (from_end > 2) return broadcasts();
    reach.axis = shape_.size() - from_end;
    return from_end == 2 ? first_alone(2) : reach.main == 1;
  }

  bool gathers(const Gather& gather) {
    if (gather.kind == Indexing::Kind::elements) {
      return from_ != gather.axis && inputs_[0].shape[from_] == shape_[from_] && align(0);
    }
    if (reach.main == 1) reach.axis += gather.axis;
    if (reach.main == 0 && from_ > gather.axis) reach.axis += inputs_[1].rank() - 1;
    return gather.kind == Indexing::Kind::slices &&
           (reach.main == 1 || (from_ != gather.axis && first_alone(2)));
  }

  /// Along the axis, one piece may arrive in rows, and the constants around it are its padding.
  bool joins(const Concat& concat) {
    if (!has(bit_of(concat.axis))) return align(0);
    reach.kind = Kind::concat;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (i == reach.main) continue;
      if (axes_[i] != kNoAxis) return false;
      axes_[i] = from_;
      const Index length = inputs_[i].shape[from_];
      if (i < reach.main) reach.high = reach.low -= length;
      if (i + 1 < inputs_.size()) reach.numbers.push_back(static_cast<double>(length));
    }
    return true;
  }

  bool recurs(const Recurrent& layer) {
    if (!first_alone(inputs_.size()) || inputs_.has(Recurrent::kLengths) || from_ == 2)
      return false;
    if (from_ == 0) {
      reach.kind = Kind::recurrent;
      return layer.options.direction == RecurrentDirection::forward &&
             !layer.options.quantize_state;
    }
    for (const std::size_t state : {Recurrent::kInitialH, Recurrent::kInitialC}) {
      if (inputs_.has(state)) axes_[state] = 1;
    }
    return !layer.options.quantize_state;
  }

  bool transforms(const Fourier& fourier) {
    if (!fourier.hop || from_ != 1) return from_ + 2 < input().size();
    reach.in = *fourier.hop;
    reach.high = fourier.length - 1;
    return true;
  }

  bool slides(const Geometry& geometry, Kind kind) {
    if (from_ == geometry.images.rule().channel_axis) return false;
    reach.kind = kind;
    const std::size_t place = window_axis(geometry, from_);
    if (place == kAxes) return true;
    const Axis& axis = geometry.window.axes[place];
    // A kernel takes no empty input, so even a band that lies in the padding is given a row.
    reach.head = reach.tail = 1;
    if (geometry.window.transposed) {
      reach.out = axis.stride;
      reach.high = axis.before;
      reach.low = axis.before - std::max<Index>(axis.span() - axis.stride, 0);
    } else {
      reach.in = axis.stride;
      reach.low = -axis.before;
      reach.high = reach.low + axis.span() - 1;
    }
    return true;
  }

  bool pads(const Pad& pad) {
    reach.numbers.push_back(pad.value);
    reach.kind = Kind::pad;
    const Index before = pad.before[from_];
    const Index after = pad.after[from_];
    reach.low = reach.high = -before;
    if (pad.mode == PadMode::constant) return true;
    const bool mirrors = pad.mode == PadMode::reflect;
    reach.head = mirrors && before > 0 ? before + 1 + std::max<Index>(-after, 0) : 1;
    reach.tail = mirrors ? std::max<Index>(after, 0) + 2 : 1;
    return pad.mode != PadMode::circular || (before <= 0 && after <= 0);
  }

  bool slices(const Slice& slice) {
    if (slice.axis != from_) {
      reach.numbers.push_back(static_cast<double>(slice.start));
      return true;
    }
    reach.kind = Kind::slice;
    reach.in = slice.step;
    reach.low = reach.high = slice.start;
    return slice.step > 0;
  }

  /// The axes before the rows must stay before them. Then `in` rows always make `out` rows.
  bool reshapes() {
    const Index outer = detail::product(input(), 0, from_);
    reach.axis = kNoAxis;
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      if (detail::product(shape_, 0, axis) == outer) reach.axis = axis;
    }
    if (reach.axis == kNoAxis) return false;
    set_ratio(input()[from_], shape_[reach.axis]);
    reach.high = reach.in - 1;
    reach.unit = reach.out;
    return true;
  }

  /// Sets the ratio that a resize's scale stands for, and returns whether it is exact.
  bool set_scale(double scale) {
    constexpr int kLargestDenominator = 1000;
    for (int in = 1; in <= kLargestDenominator; ++in) {
      const double out = std::round(in * scale);
      if (std::abs(out - in * scale) > 1e-7 * out) continue;
      set_ratio(in, static_cast<Index>(out));
      return out == in * scale;
    }
    return false;
  }

  bool resizes(const Resampling& how) {
    using Transform = Resampling::Transform;
    using Rounding = Resampling::Rounding;
    const Index inputs = input()[from_];
    const Index outputs = shape_[from_];
    const double scale = how.axes[from_].scale;
    if (how.transform == Transform::tf_crop_and_resize) return false;
    if (inputs == outputs && (scale == 0 || scale == 1 || input() == shape_)) return true;
    const Index corners = how.transform == Transform::align_corners ? 1 : 0;
    if (inputs == corners || outputs == 1) return false;
    reach.kind = Kind::resize;
    reach.head = reach.tail = 1;
    set_ratio(inputs - corners, outputs - corners);
    bool is_exact = corners == 1 ? !how.antialias : scale == 0 || set_scale(scale);
    const Index in = reach.in;
    const Index out = reach.out;
    if (how.transform == Transform::half_pixel_symmetric && inputs * out != outputs * in) {
      is_exact = false;
    }

    // Row `o` stands at `(o * in + twice / 2) / out` in the input.
    Index twice = in - out;
    if (corners == 1 || how.transform == Transform::asymmetric) twice = 0;
    if (how.transform == Transform::tf_half_pixel_for_nn) twice = in;
    if (how.filter != Resampling::Filter::nearest) {
      const Index radius = (how.filter == Resampling::Filter::linear ? 1 : 2) *
                           (how.antialias ? std::max(in, out) : out);
      reach.low = floor_div(twice, 2) - radius + out;
      reach.high = ceil_div(twice, 2) + radius - 1;
    } else {
      if (how.rounding == Rounding::round_prefer_floor) twice -= out;
      if (how.rounding == Rounding::round_prefer_ceil) twice += out;
      const bool rounds_up = how.rounding == Rounding::round_prefer_floor ||
                             how.rounding == Rounding::ceil ||
                             (how.rounding == Rounding::ceil_if_shrinking && inputs > outputs);
      reach.low = reach.high = rounds_up ? ceil_div(twice, 2) + out - 1 : floor_div(twice, 2);
    }
    const Index margin = is_exact ? 0 : 2 * (in + out);
    reach.low -= margin;
    reach.high += margin;
    return true;
  }

  Views inputs_;
  const Shape& shape_;
  std::span<std::size_t> axes_;
  /// The main input's axis.
  std::size_t from_;
};

/// Gives a window the padding of one band. `most_after` bounds the padding at its end.
void narrow_window(Geometry& geometry, const Reach& reach, const Band& band, Views inputs,
                   Views outputs, Index most_after = kEndless) {
  const Index rows = geometry.output[reach.axis] = outputs[0].shape[reach.axis];
  const std::size_t place = window_axis(geometry, reach.axis);
  if (place == kAxes) return;
  Axis& axis = geometry.window.axes[place];
  axis.in = inputs[0].shape[reach.axis];
  axis.out = rows;
  const Index shift = band.first_input * reach.out - band.first_output * reach.in;
  const bool transposed = geometry.window.transposed;
  axis.before = transposed ? reach.high - shift : shift - reach.low;
  const Index covered = ((transposed ? axis.in : axis.out) - 1) * axis.stride + axis.span();
  axis.after =
      std::clamp<Index>(covered - axis.before - (transposed ? axis.out : axis.in), 0, most_after);
}

/// A pool's last window may reach beyond its padding, and an average must not count that part.
Index padding_after(const Pool& pool, std::size_t axis) {
  const PerAxis& after = pool.window.padding.after();
  const std::size_t place = window_axis(pool.geometry, axis);
  if (place == kAxes || pool.window.padding.rule() != Padding::valid) return kEndless;
  if (after.values().empty()) return 0;
  return after.values()[after.uniform() ? 0 : place + pool.window.kernel.size() - kAxes];
}

void pad_band(Engine& engine, Pad& pad, const Reach& reach, const Band& band, Views inputs,
              const View& y) {
  const std::size_t axis = reach.axis;
  const Term value = inputs.has(1) ? Term(inputs[1]) : Term(pad.value);
  if (pad.mode == PadMode::constant) {
    pad.before[axis] = band.first_input - band.first_output - reach.low;
    return pad_into(engine, y, inputs[0], pad.before, pad.mode, value);
  }
  pad.before[axis] = 0;
  const Index cropped = std::max<Index>(reach.low, 0);
  const Index kept = std::min(band.inputs, band.outputs + reach.low) - cropped;
  for (Index done = 0, count = 0; done < y.shape[axis]; done += count) {
    const Index row = band.first_output + done + reach.low - cropped;
    count = row < 0 ? 1 : std::clamp<Index>(kept - row, 1, y.shape[axis] - done);
    const Index source = cropped + padded_source(row, kept, pad.mode) - band.first_input;
    pad_into(engine, y.sliced(axis, done, count), inputs[0].sliced(axis, source, count), pad.before,
             pad.mode, value);
  }
}

/// The last piece takes whatever length is left, which may differ from the one it was lowered with.
void concat_band(Engine& engine, const Reach& reach, const Band& band, Views inputs,
                 const View& y) {
  const std::size_t axis = reach.axis;
  Index start = -band.first_output;
  for (std::size_t i = 0; i < inputs.size() && start < y.shape[axis]; ++i) {
    const bool is_main = i == reach.main;
    const Index length = is_main                  ? band.inputs
                         : i + 1 == inputs.size() ? kEndless
                                                  : inputs[i].shape[axis];
    const Index first = std::max<Index>(start, 0);
    const Index count = std::min(start + length, y.shape[axis]) - first;
    if (count > 0) {
      copy(engine, y.sliced(axis, first, count),
           inputs[i].sliced(axis, first - start - (is_main ? band.first_input : 0), count));
    }
    start += length;
  }
}

/// Far into a stream it counts from a later period, so that positions stay exact in float32.
void place_resize(Resampling& how, const Reach& reach, const Band& band) {
  const Index block = std::max<Index>((1 << 22) / std::max(reach.in, reach.out), 1);
  const Index skipped = std::max<Index>(band.first_output / reach.out / block - 1, 0) * block;
  const auto whole = [&](Index length, Index rate) {
    return band.inputs == kEndless ? 1024 * block * rate : length - skipped * rate;
  };
  how.band = {reach.axis, whole(band.inputs, reach.in), whole(band.outputs, reach.out),
              band.first_input - skipped * reach.in, band.first_output - skipped * reach.out};
}

}  // namespace

Index Reach::known(Index rows) const {
  return rows < head ? 0 : std::max<Index>(ceil_div(rows * out - high, in), 0) / unit * unit;
}

std::optional<Reach> reach_of(const Primitive& primitive, Views inputs, const Shape& shape,
                              std::span<std::size_t> axes) {
  Rules rules(inputs, shape, axes);
  if (!rules.apply(primitive)) return std::nullopt;
  return std::move(rules.reach);
}

void eval_band(Engine& engine, Primitive& own, const Reach& reach, const Band& band, Views inputs,
               Views outputs) {
  switch (reach.kind) {
    case Kind::plain:
    case Kind::recurrent:
      break;
    case Kind::conv:
      static_cast<Conv&>(own).method.reset();
      narrow_window(static_cast<Conv&>(own).geometry, reach, band, inputs, outputs);
      break;
    case Kind::pool: {
      auto& pool = static_cast<Pool&>(own);
      narrow_window(pool.geometry, reach, band, inputs, outputs, padding_after(pool, reach.axis));
      break;
    }
    case Kind::resize:
      place_resize(static_cast<Resize&>(own).how, reach, band);
      break;
    case Kind::slice:
      static_cast<Slice&>(own).start = 0;
      static_cast<Slice&>(own).count = outputs[0].shape[reach.axis];
      break;
    case Kind::pad:
      return pad_band(engine, static_cast<Pad&>(own), reach, band, inputs, outputs[0]);
    case Kind::concat:
      return concat_band(engine, reach, band, inputs, outputs[0]);
  }
  own.eval(engine, inputs, outputs);
}

}  // namespace convkit::detail
