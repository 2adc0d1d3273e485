// Works out where each output stands in the input, and the weights of the inputs around that place.
#include "math/resample.h"

#include <algorithm>
#include <cmath>

#include "core/copy.h"
#include "core/fail.h"

namespace convkit::detail {
namespace {

using Rounding = Resampling::Rounding;
using Transform = Resampling::Transform;

class AxisSampler {
 public:
  AxisSampler(const Resampling& how, std::size_t axis, const Shape& input, const Shape& output)
      : how_(how),
        axis_(how.axes[axis]),
        band_(axis == how.band.axis ? how.band : Resampling::Band{axis, input[axis], output[axis]}),
        last_input_(input[axis] - 1),
        inputs_(static_cast<double>(band_.inputs)),
        outputs_(static_cast<double>(band_.outputs)),
        keeps_shape_(input == output && how.band.axis >= input.size()),
        in_float32_(how.filter == Resampling::Filter::nearest && axis_.scale != 0) {}

  [[nodiscard]] bool changes() const {
    return inputs_ != outputs_ || band_.axis == how_.band.axis ||
           (!keeps_shape_ && axis_.scale != 0 && axis_.scale != 1) ||
           (crops() && (axis_.start != 0 || axis_.end != 1));
  }

  /// Whether output `index` lies outside the input, and so takes the extrapolation value.
  [[nodiscard]] bool extrapolates(Index index) const {
    const double at = position(index);
    return crops() && inside(at) != at;
  }

  void emit_taps(Index index, EmitTap emit) const {
    const double at = inside(position(index), 2);
    if (how_.filter == Resampling::Filter::nearest) return emit(source(rounded(at)), 1.0);
    // Against aliasing, the filter widens to cover all the inputs under an output.
    const double stretch = how_.antialias ? std::clamp(shrunk(1), 1.0, 2 * inputs_) : 1;
    const double radius = (how_.filter == Resampling::Filter::linear ? 1 : 2) * stretch;
    const auto first = static_cast<Index>(std::floor(at - radius)) + 1;
    const auto end = static_cast<Index>(std::ceil(at + radius));
    const auto weight_of = [&](Index tap) {
      const auto place = static_cast<double>(tap);
      return how_.exclude_outside && inside(place) != place ? 0 : weight((place - at) / stretch);
    };
    double total = 0;
    for (Index tap = first; tap < end; ++tap) total += weight_of(tap);
    for (Index tap = first; tap < end && total != 0; ++tap) {
      emit(source(static_cast<double>(tap)), weight_of(tap) / total);
    }
  }

 private:
  [[nodiscard]] bool crops() const { return how_.transform == Transform::tf_crop_and_resize; }

  /// Holds `at` within `margin` of the input. NaN gives the lower bound.
  [[nodiscard]] double inside(double at, double margin = 0) const {
    return std::min(std::max(-margin, at), inputs_ - 1 + margin);
  }

  /// The element of the input's view that stands for a whole-number position.
  [[nodiscard]] Index source(double at) const {
    return std::clamp<Index>(static_cast<Index>(inside(at)) - band_.first_input, 0, last_input_);
  }

  /// Rounds a step of the calculation to float32, where that is its precision. A scale such as 0.2
  /// is a little too large as a float32, and only this rounding brings 1 / 0.2 back up to 5.
  [[nodiscard]] double step(double value) const {
    return in_float32_ ? static_cast<float>(value) : value;
  }

  /// Converts a length from outputs to inputs. Multiplying first keeps whole results exact.
  [[nodiscard]] double shrunk(double length) const {
    return axis_.scale == 0 ? length * inputs_ / outputs_ : step(length / axis_.scale);
  }

  [[nodiscard]] double position(Index index) const {
    const auto i = static_cast<double>(index + band_.first_output);
    switch (how_.transform) {
      case Transform::half_pixel:
        return shrunk(i + 0.5) - 0.5;
      case Transform::half_pixel_symmetric:
        if (axis_.scale == 0) return shrunk(i + 0.5) - 0.5;
        return step(step(inputs_ / 2 * step(1 - step(outputs_ / step(inputs_ * axis_.scale)))) +
                    (i + 0.5) / axis_.scale - 0.5);
      case Transform::pytorch_half_pixel:
        return outputs_ > 1 ? shrunk(i + 0.5) - 0.5 : 0;
      case Transform::align_corners:
        return outputs_ > 1 ? i * (inputs_ - 1) / (outputs_ - 1) : 0;
      case Transform::asymmetric:
        return shrunk(i);
      case Transform::tf_half_pixel_for_nn:
        return shrunk(i + 0.5);
      case Transform::tf_crop_and_resize:
        break;
    }
    const double span = (axis_.end - axis_.start) * (inputs_ - 1);
    return axis_.start * (inputs_ - 1) + (outputs_ > 1 ? i * span / (outputs_ - 1) : span / 2);
  }

  [[nodiscard]] double rounded(double at) const {
    switch (how_.rounding) {
      case Rounding::round_prefer_floor:
        return std::ceil(at - 0.5);
      case Rounding::round_prefer_ceil:
        return std::floor(at + 0.5);
      case Rounding::ceil:
        return std::ceil(at);
      case Rounding::ceil_if_shrinking:
        return shrunk(1) > 1 ? std::ceil(at) : std::floor(at);
      case Rounding::floor:
        break;
    }
    return std::floor(at);
  }

  /// Evaluates the filter, which is the triangle or Keys's cubic.
  [[nodiscard]] double weight(double offset) const {
    const double d = std::abs(offset);
    if (how_.filter == Resampling::Filter::linear) return std::max(0.0, 1 - d);
    const double a = how_.cubic_a;
    if (d < 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
    return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
  }

  const Resampling& how_;
  const Resampling::Axis& axis_;
  Resampling::Band band_;
  Index last_input_;
  double inputs_;
  double outputs_;
  bool keeps_shape_;
  bool in_float32_;
};

void run(Engine& engine, const Resampling& how, const View& y, const View& x, bool adjoint) {
  const auto sampler = [&](std::size_t axis) {
    return AxisSampler(how, axis, (adjoint ? y : x).shape, (adjoint ? x : y).shape);
  };
  const auto taps = [&](std::size_t axis, Index index, EmitTap emit) {
    if (!adjoint || !sampler(axis).extrapolates(index)) sampler(axis).emit_taps(index, emit);
  };
  ResamplingRule rule = {{}, taps};
  for (std::size_t axis = 0; axis < y.rank(); ++axis) rule.axes[axis] = sampler(axis).changes();
  if (how.filter == Resampling::Filter::nearest && !adjoint) {
    resample_nearest(engine, rule, y, x);
  } else {
    resample_weighted(engine, rule, y, x, adjoint);
  }
  if (adjoint || how.transform != Transform::tf_crop_and_resize || y.size() == 0) return;
  for (std::size_t axis = 0; axis < y.rank(); ++axis) {
    for (Index index = 0; rule.axes[axis] && index < y.shape[axis]; ++index) {
      if (sampler(axis).extrapolates(index)) {
        fill(engine, y.sliced(axis, index, 1), how.extrapolation);
      }
    }
  }
}

}  // namespace

Resampling resampling_for(ResizeMode mode, bool align_corners, bool antialias) {
  Resampling how;
  if (mode == ResizeMode::linear || mode == ResizeMode::cubic) {
    if (antialias && align_corners) fail("antialias does not go with alignCorners");
    how.antialias = how.exclude_outside = antialias;
    if (antialias) how.cubic_a = -0.5;
    how.filter =
        mode == ResizeMode::linear ? Resampling::Filter::linear : Resampling::Filter::cubic;
    how.transform = align_corners ? Transform::align_corners : Transform::half_pixel;
  } else {
    if (align_corners) fail("alignCorners needs mode 'linear' or 'cubic'");
    if (antialias) fail("antialias needs mode 'linear' or 'cubic'");
    how.transform =
        mode == ResizeMode::nearest ? Transform::asymmetric : Transform::tf_half_pixel_for_nn;
    how.rounding = Rounding::floor;
  }
  return how;
}

void emit_resampling_taps(const Resampling& how, const Shape& input, const Shape& output,
                          std::size_t axis, Index index, EmitTap emit) {
  AxisSampler(how, axis, input, output).emit_taps(index, emit);
}

void resample(Engine& engine, const Resampling& how, const View& y, const View& x) {
  run(engine, how, y, x, false);
}

void resample_adjoint(Engine& engine, const Resampling& how, const View& dx, const View& dy) {
  run(engine, how, dx, dy, true);
}

}  // namespace convkit::detail
