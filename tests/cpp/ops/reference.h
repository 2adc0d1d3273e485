// Plain float64 loops for the operators around the convolutions, on row-major elements.
#pragma once

#include <functional>

#include "convkit/convkit.h"
#include "support/tensors.h"

namespace convkit::test {

using Position = Dims;

/// Calls `element` with each position of `shape`, in row-major order.
Values tabulate(const Shape& shape, const std::function<double(const Position&)>& element);

/// A tensor's elements, read by a position in any shape that it broadcasts to.
class Elements {
 public:
  explicit Elements(const Tensor& tensor) : shape_(tensor.shape()), values_(values(tensor)) {}
  double operator()(const Position& position) const;

 private:
  Shape shape_;
  Values values_;
};

/// `of` the elements of `x` that fall on each element of `kept`, its shape with some sizes 1.
Tensor fold_groups(const Tensor& x, const Shape& kept, double (*of)(const Values&));
double sum_of(const Values& group);
double mean_of(const Values& group);
double variance_of(const Values& group);
double max_of(const Values& group);
double min_of(const Values& group);
double argmax_of(const Values& group);
double log_sum_exp_of(const Values& group);

/// `a` is `[B, M, K]` and `b` is `[B, K, N]`.
Values matrix_product(const Tensor& a, const Tensor& b);

}  // namespace convkit::test
