#include "conv/filter_kind.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/copy.h"

namespace convkit::detail {
namespace {

double number_at(const Engine& engine, const View& view, Index offset) {
  std::byte* const place = view.at(offset);
  if (view.dtype == DType::float32) return *reinterpret_cast<const float*>(place);
  double number = 0;
  copy_here(engine, View::dense(&number, DType::float64, {}), View::dense(place, view.dtype, {}));
  return number;
}

/// Returns the offset of the element that is number `index` in row-major order.
Index offset_of(const View& view, Index index) {
  Index offset = 0;
  for (std::size_t axis = view.rank(); index > 0 && axis-- > 0; index /= view.shape[axis])
    offset += index % view.shape[axis] * view.strides[axis];
  return offset;
}

/// Returns the weights of one output channel, as `[kD, kH, kW, inputs]`.
View channel_of(const Filter& filter, Index channel) {
  View weights = filter.weight.permuted({0, 1, 2, 4});
  weights.data = weights.at(channel / filter.outputs() * filter.weight.strides[3] +
                            channel % filter.outputs() * filter.weight.strides[5]);
  return weights;
}

bool is_whole(double number) { return number == std::floor(number); }

}  // namespace

FilterKind kind_of_weights(const Engine& engine, const View& weights) {
  constexpr int kMostWeights = 4096;
  constexpr int kMostBits = 7;
  bool is_positive = true;
  bool is_negative = true;
  bool is_one_number = true;
  bool are_whole = true;
  double largest = 0;
  // The largest power of two of which every weight is a multiple, or 0 if they have many digits.
  double unit = INFINITY;
  int seen = 0;
  for (Index i = 0, size = weights.size(); i < size && seen < kMostWeights; ++i) {
    const double weight = number_at(engine, weights, offset_of(weights, i));
    if (weight == 0) continue;
    (weight > 0 ? is_negative : is_positive) = false;
    is_one_number = is_one_number && (seen == 0 || std::abs(weight) == largest);
    ++seen;
    are_whole = are_whole && is_whole(weight);
    if (std::abs(weight) > largest) largest = std::abs(weight);
    if (std::isinf(unit)) unit = std::isfinite(weight) ? std::exp2(std::ilogb(weight)) : 0;
    while (unit > 0 && !is_whole(weight / unit))
      unit = unit * (2 << kMostBits) > largest ? unit / 2 : 0;
    if (largest >= unit * (2 << kMostBits)) unit = 0;
    if (!is_positive && !is_negative && !is_one_number && !are_whole && unit == 0)
      return FilterKind::learnt;
  }
  if (largest == 0) return FilterKind::learnt;
  const bool has_one_sign = is_positive || is_negative;
  return are_whole || unit > 0 || !has_one_sign ? FilterKind::counting : FilterKind::averaging;
}

FilterKind kind_of(const Engine& engine, const Filter& filter) {
  // Training leaves some channels with weights that are nearly 0, and those may share a sign.
  constexpr double kNegligible = 0x1p-16;
  FilterKind kind = FilterKind::learnt;
  double largest = -1;
  for (Index channel = 0; channel < filter.groups() * filter.outputs(); ++channel) {
    const View weights = channel_of(filter, channel);
    const FilterKind own = kind_of_weights(engine, weights);
    if (own <= kind) continue;
    if (largest < 0) largest = magnitudes_of(engine, filter.weight).largest;
    if (magnitudes_of(engine, weights).largest >= kNegligible * largest) kind = own;
    if (kind == FilterKind::counting) break;
  }
  return kind;
}

bool only_counts(const Engine& engine, const Filter& filter) {
  for (Index channel = 0; channel < filter.groups() * filter.outputs(); ++channel) {
    const View weights = channel_of(filter, channel);
    if (kind_of_weights(engine, weights) != FilterKind::counting &&
        magnitudes_of(engine, weights).largest != 0) {
      return false;
    }
  }
  return true;
}

// It is the median over a sample of the channels, each judged by a sample of its weights.
double input_like_bias(const Engine& engine, const Filter& filter) {
  constexpr Index kChannels = 9;
  constexpr Index kWeights = 23;
  if (filter.bias.data == nullptr) return 0;
  std::array<double, kChannels> inputs = {};
  for (Index i = 0; i < kChannels; ++i) {
    const Index channel = i * filter.bias.size() / kChannels;
    const View weights = channel_of(filter, channel);
    double squares = 0;
    for (Index k = 0; k < kWeights; ++k) {
      const double weight =
          number_at(engine, weights, offset_of(weights, k * weights.size() / kWeights));
      squares += weight * weight;
    }
    const double gain = std::sqrt(squares / kWeights * static_cast<double>(weights.size()));
    const double input =
        std::abs(number_at(engine, filter.bias, channel * filter.bias.strides[0])) / gain;
    inputs[static_cast<std::size_t>(i)] = std::isfinite(input) ? input : 0;
  }
  std::ranges::nth_element(inputs, inputs.begin() + kChannels / 2);
  return inputs[kChannels / 2];
}

}  // namespace convkit::detail
