// Arithmetic and activations on each element of tensors, with PyTorch's meanings.
#pragma once

#include <limits>
#include <utility>

#include "convkit/context.h"
#include "convkit/tensor.h"

namespace convkit {

/// One side of an arithmetic operator: a tensor or a number.
class Operand {
 public:
  Operand() = default;
  Operand(Tensor tensor) noexcept : tensor_(std::move(tensor)) {}
  Operand(double number) noexcept : number_(number), is_number_(true) {}

  [[nodiscard]] bool is_number() const noexcept { return is_number_; }
  [[nodiscard]] const Tensor& tensor() const noexcept { return tensor_; }
  [[nodiscard]] double number() const noexcept { return number_; }

 private:
  Tensor tensor_;
  double number_ = 0;
  bool is_number_ = false;
};

struct ElementwiseOptions {
  /// Receives the result in place of a new tensor, and has its shape and type. It may be an input.
  Tensor out = {};
};

// Two float tensors have one type, and others are promoted as in PyTorch. They broadcast as in
// NumPy. Two numbers give a float32 scalar.
CONVKIT_API Tensor add(const Operand& a, const Operand& b, const ElementwiseOptions& options = {},
                       Context& context = default_context());
CONVKIT_API Tensor sub(const Operand& a, const Operand& b, const ElementwiseOptions& options = {},
                       Context& context = default_context());
CONVKIT_API Tensor mul(const Operand& a, const Operand& b, const ElementwiseOptions& options = {},
                       Context& context = default_context());
CONVKIT_API Tensor div(const Operand& a, const Operand& b, const ElementwiseOptions& options = {},
                       Context& context = default_context());
CONVKIT_API Tensor pow(const Operand& a, const Operand& b, const ElementwiseOptions& options = {},
                       Context& context = default_context());
/// NaN where either side is. A tie gives each side half of the gradient.
CONVKIT_API Tensor minimum(const Operand& a, const Operand& b,
                           const ElementwiseOptions& options = {},
                           Context& context = default_context());
CONVKIT_API Tensor maximum(const Operand& a, const Operand& b,
                           const ElementwiseOptions& options = {},
                           Context& context = default_context());

/// `[…, M, K]` times `[…, K, N]`, where the leading axes broadcast. A vector is a row on the left
/// and a column on the right, and its axis of size 1 is dropped from the result.
CONVKIT_API Tensor matmul(const Tensor& a, const Tensor& b, Context& context = default_context());

namespace detail {
// These are constants because a host's -ffast-math makes a computed infinity undefined.
inline constexpr double kNoUpperBound = std::numeric_limits<double>::infinity();
inline constexpr double kNoLowerBound = -kNoUpperBound;
}  // namespace detail

struct ClampOptions {
  /// The lower bound. The default is none.
  double min = detail::kNoLowerBound;
  /// The upper bound. The default is none.
  double max = detail::kNoUpperBound;
  Tensor out = {};
};

struct LeakyReluOptions {
  /// The slope below 0.
  double negative_slope = 0.01;
  Tensor out = {};
};

struct EluOptions {
  /// Far below 0, the result tends to `-alpha`.
  double alpha = 1;
  Tensor out = {};
};

/// `none` is the exact form, and `tanh` the usual approximation.
enum class GeluApproximation { none, tanh };

struct GeluOptions {
  GeluApproximation approximate = GeluApproximation::none;
  Tensor out = {};
};

CONVKIT_API Tensor abs(const Tensor& x, const ElementwiseOptions& options = {},
                       Context& context = default_context());
CONVKIT_API Tensor exp(const Tensor& x, const ElementwiseOptions& options = {},
                       Context& context = default_context());
CONVKIT_API Tensor log(const Tensor& x, const ElementwiseOptions& options = {},
                       Context& context = default_context());
CONVKIT_API Tensor sqrt(const Tensor& x, const ElementwiseOptions& options = {},
                        Context& context = default_context());
/// `min(max(x, options.min), options.max)`.
CONVKIT_API Tensor clamp(const Tensor& x, const ClampOptions& options,
                         Context& context = default_context());
CONVKIT_API Tensor relu(const Tensor& x, const ElementwiseOptions& options = {},
                        Context& context = default_context());
/// `x` above 0, else `negative_slope * x`.
CONVKIT_API Tensor leaky_relu(const Tensor& x, const LeakyReluOptions& options = {},
                              Context& context = default_context());
/// `x` above 0, else `alpha * (exp(x) - 1)`.
CONVKIT_API Tensor elu(const Tensor& x, const EluOptions& options = {},
                       Context& context = default_context());
/// `x` times the standard normal distribution function of `x`.
CONVKIT_API Tensor gelu(const Tensor& x, const GeluOptions& options = {},
                        Context& context = default_context());
/// `x * sigmoid(x)`.
CONVKIT_API Tensor silu(const Tensor& x, const ElementwiseOptions& options = {},
                        Context& context = default_context());
CONVKIT_API Tensor sigmoid(const Tensor& x, const ElementwiseOptions& options = {},
                           Context& context = default_context());
/// `x / 6 + 1 / 2`, held between 0 and 1.
CONVKIT_API Tensor hard_sigmoid(const Tensor& x, const ElementwiseOptions& options = {},
                                Context& context = default_context());
/// `x * hard_sigmoid(x)`.
CONVKIT_API Tensor hard_swish(const Tensor& x, const ElementwiseOptions& options = {},
                              Context& context = default_context());
CONVKIT_API Tensor tanh(const Tensor& x, const ElementwiseOptions& options = {},
                        Context& context = default_context());
/// What is left of `a` after a division by `b`. It has the sign of `b`, as in Python.
CONVKIT_API Tensor remainder(const Operand& a, const Operand& b,
                             const ElementwiseOptions& options = {},
                             Context& context = default_context());
/// What is left of `a` after a division by `b`. It has the sign of `a`, as in C.
CONVKIT_API Tensor fmod(const Operand& a, const Operand& b, const ElementwiseOptions& options = {},
                        Context& context = default_context());
/// `start + weight * (end - start)`, which is exact at the weights 0 and 1.
CONVKIT_API Tensor lerp(const Operand& start, const Operand& end, const Operand& weight,
                        const ElementwiseOptions& options = {},
                        Context& context = default_context());
/// `-x`.
CONVKIT_API Tensor neg(const Tensor& x, const ElementwiseOptions& options = {},
                       Context& context = default_context());
/// -1, 0 or 1 for each element. NaN gives 0.
CONVKIT_API Tensor sign(const Tensor& x, const ElementwiseOptions& options = {},
                        Context& context = default_context());
/// `1 / x`.
CONVKIT_API Tensor reciprocal(const Tensor& x, const ElementwiseOptions& options = {},
                              Context& context = default_context());
/// Rounds to the nearest whole number, and a half to the even one.
CONVKIT_API Tensor round(const Tensor& x, const ElementwiseOptions& options = {},
                         Context& context = default_context());
/// Rounds down to a whole number.
CONVKIT_API Tensor floor(const Tensor& x, const ElementwiseOptions& options = {},
                         Context& context = default_context());
/// Rounds up to a whole number.
CONVKIT_API Tensor ceil(const Tensor& x, const ElementwiseOptions& options = {},
                        Context& context = default_context());
/// The error function of each element.
CONVKIT_API Tensor erf(const Tensor& x, const ElementwiseOptions& options = {},
                       Context& context = default_context());
/// `log(1 + exp(x))`.
CONVKIT_API Tensor softplus(const Tensor& x, const ElementwiseOptions& options = {},
                            Context& context = default_context());
/// `x / (1 + abs(x))`.
CONVKIT_API Tensor softsign(const Tensor& x, const ElementwiseOptions& options = {},
                            Context& context = default_context());
/// `x * tanh(softplus(x))`.
CONVKIT_API Tensor mish(const Tensor& x, const ElementwiseOptions& options = {},
                        Context& context = default_context());
/// `1.0507 * x` above 0, else `1.7581 * (exp(x) - 1)`.
CONVKIT_API Tensor selu(const Tensor& x, const ElementwiseOptions& options = {},
                        Context& context = default_context());
/// `x` above 0, else `weight * x`. The weight broadcasts as in NumPy.
CONVKIT_API Tensor prelu(const Tensor& x, const Tensor& weight,
                         const ElementwiseOptions& options = {},
                         Context& context = default_context());

/// Converts `x` to another type, as `Tensor::cast` does.
CONVKIT_API Tensor cast(const Tensor& x, DType dtype, const ElementwiseOptions& options = {},
                        Context& context = default_context());

// These operators also take a context without options.
inline Tensor add(const Operand& a, const Operand& b, Context& c) { return add(a, b, {}, c); }
inline Tensor sub(const Operand& a, const Operand& b, Context& c) { return sub(a, b, {}, c); }
inline Tensor mul(const Operand& a, const Operand& b, Context& c) { return mul(a, b, {}, c); }
inline Tensor div(const Operand& a, const Operand& b, Context& c) { return div(a, b, {}, c); }
inline Tensor pow(const Operand& a, const Operand& b, Context& c) { return pow(a, b, {}, c); }
inline Tensor minimum(const Operand& a, const Operand& b, Context& c) {
  return minimum(a, b, {}, c);
}
inline Tensor maximum(const Operand& a, const Operand& b, Context& c) {
  return maximum(a, b, {}, c);
}
inline Tensor abs(const Tensor& x, Context& c) { return abs(x, {}, c); }
inline Tensor exp(const Tensor& x, Context& c) { return exp(x, {}, c); }
inline Tensor log(const Tensor& x, Context& c) { return log(x, {}, c); }
inline Tensor sqrt(const Tensor& x, Context& c) { return sqrt(x, {}, c); }
inline Tensor relu(const Tensor& x, Context& c) { return relu(x, {}, c); }
inline Tensor silu(const Tensor& x, Context& c) { return silu(x, {}, c); }
inline Tensor sigmoid(const Tensor& x, Context& c) { return sigmoid(x, {}, c); }
inline Tensor hard_sigmoid(const Tensor& x, Context& c) { return hard_sigmoid(x, {}, c); }
inline Tensor hard_swish(const Tensor& x, Context& c) { return hard_swish(x, {}, c); }
inline Tensor tanh(const Tensor& x, Context& c) { return tanh(x, {}, c); }

}  // namespace convkit
