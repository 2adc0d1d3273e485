#include "math/moments.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/axes.h"
#include "core/copy.h"
#include "math/reduce_axis.h"
#include "math/staging_buffer.h"

namespace convkit::detail {
namespace {

/// Where a mean's square passes the variance this many times, sums and products about 0 lose too
/// many digits, and the mean is subtracted first.
constexpr double kFarFromZero = 32;

/// A few arrays with a number for each plane.
class PlaneTable {
 public:
  PlaneTable(Engine& engine, const Grouping& grouping, DType dtype, Index arrays)
      : planes_(grouping.planes),
        count_(grouping.items * grouping.channels),
        memory_(engine, dtype, {arrays, count_}),
        wide_(dtype == DType::float64) {}

  [[nodiscard]] View view(Index array) const {
    return View::dense(memory_.view().at(array * count_), memory_.view().dtype, planes_);
  }
  [[nodiscard]] double* doubles(Index array) const { return memory_.as<double>() + array * count_; }
  /// Returns the value as it was stored.
  double set(Index array, Index plane, double value) const {
    if (wide_) return doubles(array)[plane] = value;
    return memory_.as<float>()[array * count_ + plane] = static_cast<float>(value);
  }

 private:
  const Shape& planes_;
  Index count_;
  Scratch memory_;
  bool wide_;
};

/// Calls `visit(plane, channel, index of its mean)`.
template <class Visit>
void for_each_plane(const Grouping& grouping, const Visit& visit) {
  const Index each = grouping.channels / grouping.groups;
  Index plane = 0;
  for (Index item = 0; item < grouping.items; ++item) {
    Index moment = grouping.across_items ? 0 : item * grouping.groups;
    for (Index channel = 0, left = each; channel < grouping.channels; ++channel) {
      visit(plane++, channel, moment);
      if (--left > 0) continue;
      left = each;
      ++moment;
    }
  }
}

/// Fills the two arrays of `sums` as `ReduceOp::products` does.
void sum_planes(Engine& engine, const Grouping& grouping, const View& a, const View& b,
                const void* a_centres, const void* b_centres, const PlaneTable& sums) {
  Shape shape = {grouping.items, grouping.positions, grouping.channels};
  View left = a;
  View right = b;
  if (const auto planes = b.reshaped(shape); planes && shape[2] > 1 && planes->strides[1] == 1) {
    // Channels come first in memory, so each plane is a row.
    Dims axes = {0, static_cast<Index>(b.rank()) - 1};
    for (Index axis = 1; axis < axes[1]; ++axis) axes.push_back(axis);
    left = a.permuted(axes);
    right = b.permuted(axes);
    shape = {shape[0] * shape[2], shape[1], 1};
  }
  const DType dtype = compute_type(b.dtype);
  const StagingBuffer first(engine, StagingBuffer::Use::read, left, dtype, shape,
                            StagingBuffer::Strides::adjacent_last);
  const StagingBuffer second(engine, StagingBuffer::Use::read, &a == &b ? first.view() : right,
                             dtype, shape, StagingBuffer::Strides::adjacent_last);
  reduce_middle_axis(engine, first.view(), second.view(),
                     {.op = ReduceOp::products,
                      .a_centres = a_centres,
                      .b_centres = b_centres,
                      .results = {sums.doubles(0), sums.doubles(1)}});
}

bool far_from_zero(const Grouping& grouping, Moments moments) {
  for (Index i = 0; i < grouping.count(); ++i) {
    if (moments.mean[i] * moments.mean[i] > kFarFromZero * moments.variance[i]) return true;
  }
  return false;
}

/// A weight or a bias in float64.
class ChannelValues {
 public:
  ChannelValues(Engine& engine, const View& given, Index channels, double absent)
      : memory_(engine, DType::float64, {given.data != nullptr ? channels : 0}),
        values_(given.data != nullptr ? memory_.as<double>() : nullptr),
        absent_(absent) {
    if (values_ != nullptr) copy(engine, memory_.view(), given);
  }
  double operator[](Index channel) const { return values_ != nullptr ? values_[channel] : absent_; }

 private:
  Scratch memory_;
  const double* values_;
  double absent_;
};

}  // namespace

Grouping Grouping::by_group(const View& x, Index groups) {
  Shape planes = x.shape;
  std::fill(planes.begin() + 1, planes.end() - 1, 1);
  return {planes, x.shape[0], product(x.shape, 1, x.rank() - 1), x.shape.back(), groups, false};
}

Grouping Grouping::by_channel(const View& x) {
  Grouping grouping = by_group(x, x.shape.back());
  grouping.across_items = true;
  if (x.strides.back() == 1 || grouping.channels == 1) {
    grouping.positions *= grouping.items;
    grouping.items = grouping.planes[0] = 1;
  }
  return grouping;
}

Grouping Grouping::by_layer(const View& x, std::size_t first_axis) {
  Shape planes = x.shape;
  std::fill(planes.begin() + first_axis, planes.end(), 1);
  return {planes, product(x.shape, 0, first_axis), product(x.shape, first_axis, x.rank()), 1, 1,
          false};
}

void measure(Engine& engine, const Grouping& grouping, const View& x, Moments moments) {
  const PlaneTable sums(engine, grouping, DType::float64, 2);
  const PlaneTable centres(engine, grouping, compute_type(x.dtype), 1);
  const double share = 1 / static_cast<double>(grouping.population());
  const Index count = grouping.count();
  const Scratch offset_memory(engine, DType::float64, {count});
  auto* offsets = offset_memory.as<double>();
  const double* firsts = sums.doubles(0);
  const double* seconds = sums.doubles(1);
  std::fill_n(moments.mean, count, 0);
  // One pass usually does. A second one sums about the mean that the first has found.
  for (const void* about = nullptr;; about = centres.view(0).data) {
    sum_planes(engine, grouping, x, x, about, about, sums);
    std::fill_n(offsets, count, 0);
    std::fill_n(moments.variance, count, 0);
    for_each_plane(grouping, [&](Index plane, Index, Index moment) {
      offsets[moment] += firsts[plane] * share;
      moments.variance[moment] += seconds[plane] * share;
    });
    for (Index i = 0; i < count; ++i) {
      moments.mean[i] += offsets[i];
      moments.variance[i] = std::max(moments.variance[i] - offsets[i] * offsets[i], 0.0);
    }
    if (about != nullptr || !far_from_zero(grouping, moments)) return;
    for_each_plane(grouping, [&](Index plane, Index, Index moment) {
      moments.mean[moment] = centres.set(0, plane, moments.mean[moment]);
    });
  }
}

void standardize(Engine& engine, const Grouping& grouping, const View& y, const View& x,
                 Moments moments, const Affine& affine, std::span<const Step> after) {
  const ChannelValues weight(engine, affine.weight, grouping.channels, 1);
  const ChannelValues bias(engine, affine.bias, grouping.channels, 0);
  const PlaneTable table(engine, grouping, compute_type(x.dtype), 3);
  const bool centred = far_from_zero(grouping, moments);
  for_each_plane(grouping, [&](Index plane, Index channel, Index moment) {
    const double mean = moments.mean[moment];
    const double rest = centred ? mean - table.set(0, plane, mean) : mean;
    const double scale = weight[channel] / std::sqrt(moments.variance[moment] + affine.epsilon);
    table.set(2, plane, bias[channel] - rest * table.set(1, plane, scale));
  });
  std::array<Step, kMaxSteps> steps = {Step{ElementOp::sub, table.view(0)},
                                       Step{ElementOp::mul_add, table.view(1), table.view(2)}};
  std::ranges::copy(after, steps.begin() + 2);
  map(engine, y, x, std::span(steps).first(2 + after.size()).subspan(centred ? 0 : 1));
}

// With r = 1 / sqrt(variance + epsilon), w the weight, and means taken over a group:
//   dx = r (w dy - mean(w dy) - r² (x - mean) mean(w dy (x - mean)))
void standardize_backward(Engine& engine, const Grouping& grouping, const NormGradients& gradients,
                          const View& dy, const View& x, Moments moments, const Affine& affine,
                          bool measured) {
  const ChannelValues weight(engine, affine.weight, grouping.channels, 1);
  const PlaneTable table(engine, grouping, compute_type(x.dtype), 4);
  const PlaneTable sums(engine, grouping, DType::float64, 3);
  const Index channels = grouping.channels;
  const Scratch results(engine, DType::float64, {2 * channels + 2 * grouping.count()});
  auto* of_weight = results.as<double>();
  double* of_bias = of_weight + channels;
  double* plain = of_bias + channels;
  double* correlated = plain + grouping.count();
  std::fill_n(of_weight, results.view().size(), 0);
  const double* firsts = sums.doubles(0);
  const double* seconds = sums.doubles(1);
  double* rests = sums.doubles(2);
  const auto inverse = [&](Index moment) {
    return 1 / std::sqrt(moments.variance[moment] + affine.epsilon);
  };

  for_each_plane(grouping, [&](Index plane, Index, Index moment) {
    rests[plane] = moments.mean[moment] - table.set(0, plane, moments.mean[moment]);
  });
  sum_planes(engine, grouping, dy, x, nullptr, table.view(0).data, sums);
  const double share = 1 / static_cast<double>(grouping.population());
  for_each_plane(grouping, [&](Index plane, Index channel, Index moment) {
    const double centred = seconds[plane] - rests[plane] * firsts[plane];
    of_weight[channel] += centred * inverse(moment);
    of_bias[channel] += firsts[plane];
    plain[moment] += weight[channel] * firsts[plane] * share;
    correlated[moment] += weight[channel] * centred * share;
  });
  const auto deliver = [&](const View& to, double* values) {
    if (to.data != nullptr) copy(engine, to, View::dense(values, DType::float64, {channels}));
  };
  deliver(gradients.weight, of_weight);
  deliver(gradients.bias, of_bias);
  if (gradients.input.data == nullptr) return;

  const bool centred = far_from_zero(grouping, moments);
  for_each_plane(grouping, [&](Index plane, Index channel, Index moment) {
    const double r = inverse(moment);
    const double derivative = table.set(1, plane, -r * r * r * correlated[moment]);
    table.set(2, plane,
              -r * plain[moment] - derivative * (centred ? rests[plane] : moments.mean[moment]));
    table.set(3, plane, r * weight[channel]);
  });
  if (!measured) return map(engine, gradients.input, ElementOp::mul, dy, table.view(3));
  const std::array<Step, 3> steps = {Step{ElementOp::sub, table.view(0)},
                                     Step{ElementOp::mul_add, table.view(1), table.view(2)},
                                     Step{ElementOp::add_product, dy, table.view(3)}};
  map(engine, gradients.input, x, std::span(steps).subspan(centred ? 0 : 1));
}

}  // namespace convkit::detail
