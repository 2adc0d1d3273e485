#include "reference.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace convkit::test {
namespace {

std::size_t place_of(const Position& position, const Shape& shape) {
  std::int64_t place = 0;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    place = place * shape[i] + (shape[i] == 1 ? 0 : position[position.size() - shape.size() + i]);
  }
  return static_cast<std::size_t>(place);
}

std::vector<Values> gather_groups(const Tensor& x, const Shape& kept) {
  std::vector<Values> groups(static_cast<std::size_t>(zeros(kept).size()));
  const Elements at(x);
  tabulate(x.shape(), [&](const Position& position) {
    return groups[place_of(position, kept)].emplace_back(at(position));
  });
  return groups;
}

}  // namespace

Values tabulate(const Shape& shape, const std::function<double(const Position&)>& element) {
  Values all;
  Position position = shape;
  std::ranges::fill(position, 0);
  for (bool more = std::ranges::count(shape, 0) == 0; more;) {
    all.push_back(element(position));
    std::size_t axis = shape.size();
    for (; axis > 0 && ++position[axis - 1] == shape[axis - 1]; --axis) position[axis - 1] = 0;
    more = axis > 0;
  }
  return all;
}

double Elements::operator()(const Position& position) const {
  return values_[place_of(position, shape_)];
}

Tensor fold_groups(const Tensor& x, const Shape& kept, double (*of)(const Values&)) {
  Values folded;
  for (const Values& group : gather_groups(x, kept)) folded.push_back(of(group));
  return tensor(folded, kept);
}

double sum_of(const Values& group) { return std::accumulate(group.begin(), group.end(), 0.0); }
double mean_of(const Values& group) { return sum_of(group) / static_cast<double>(group.size()); }
double max_of(const Values& group) { return std::ranges::max(group); }
double min_of(const Values& group) { return std::ranges::min(group); }

double argmax_of(const Values& group) {
  return static_cast<double>(std::ranges::max_element(group) - group.begin());
}

double variance_of(const Values& group) {
  const double mean = mean_of(group);
  double total = 0;
  for (const double value : group) total += (value - mean) * (value - mean);
  return total / static_cast<double>(group.size());
}

double log_sum_exp_of(const Values& group) {
  const double peak = max_of(group);
  double total = 0;
  for (const double value : group) total += std::exp(value - peak);
  return peak + std::log(total);
}

Values matrix_product(const Tensor& a, const Tensor& b) {
  const Values left = values(a);
  const Values right = values(b);
  const auto rows = static_cast<std::size_t>(a.shape()[1]);
  const auto depth = static_cast<std::size_t>(a.shape()[2]);
  const auto columns = static_cast<std::size_t>(b.shape()[2]);
  Values product(left.size() / depth * columns);
  for (std::size_t i = 0; i < left.size(); ++i) {
    const std::size_t row = i / depth;
    for (std::size_t n = 0; n < columns; ++n) {
      product[row * columns + n] += left[i] * right[(row / rows * depth + i % depth) * columns + n];
    }
  }
  return product;
}

}  // namespace convkit::test
