// Arithmetic and activations on each element of float tensors, with PyTorch's meanings.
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

// Two tensors have one type, and broadcast as in NumPy. Two numbers give a float32 scalar.
CONVKIT_API Tensor add(const Operand& a, const Operand& b, Context& context = default_context());
CONVKIT_API Tensor sub(const Operand& a, const Operand& b, Context& context = default_context());
CONVKIT_API Tensor mul(const Operand& a, const Operand& b, Context& context = default_context());
CONVKIT_API Tensor div(const Operand& a, const Operand& b, Context& context = default_context());
CONVKIT_API Tensor pow(const Operand& a, const Operand& b, Context& context = default_context());
/// NaN where either side is. A tie gives each side half of the gradient.
CONVKIT_API Tensor minimum(const Operand& a, const Operand& b,
                           Context& context = default_context());
CONVKIT_API Tensor maximum(const Operand& a, const Operand& b,
                           Context& context = default_context());

/// `[…, M, K]` times `[…, K, N]`, where the leading axes broadcast. A vector is a row on the left
/// and a column on the right, and its axis of size 1 is dropped from the result.
CONVKIT_API Tensor matmul(const Tensor& a, const Tensor& b, Context& context = default_context());

struct ClampOptions {
  /// The lower bound. The default is none.
  double min = -std::numeric_limits<double>::infinity();
  /// The upper bound. The default is none.
  double max = std::numeric_limits<double>::infinity();
};

struct LeakyReluOptions {
  /// The slope below 0.
  double negative_slope = 0.01;
};

struct EluOptions {
  /// Far below 0, the result tends to `-alpha`.
  double alpha = 1;
};

/// `none` is the exact form, and `tanh` the usual approximation.
enum class GeluApproximation { none, tanh };

struct GeluOptions {
  GeluApproximation approximate = GeluApproximation::none;
};

CONVKIT_API Tensor abs(const Tensor& x, Context& context = default_context());
CONVKIT_API Tensor exp(const Tensor& x, Context& context = default_context());
CONVKIT_API Tensor log(const Tensor& x, Context& context = default_context());
CONVKIT_API Tensor sqrt(const Tensor& x, Context& context = default_context());
/// `min(max(x, options.min), options.max)`.
CONVKIT_API Tensor clamp(const Tensor& x, const ClampOptions& options,
                         Context& context = default_context());
CONVKIT_API Tensor relu(const Tensor& x, Context& context = default_context());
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
CONVKIT_API Tensor silu(const Tensor& x, Context& context = default_context());
CONVKIT_API Tensor sigmoid(const Tensor& x, Context& context = default_context());
/// `x / 6 + 1 / 2`, held between 0 and 1.
CONVKIT_API Tensor hard_sigmoid(const Tensor& x, Context& context = default_context());
/// `x * hard_sigmoid(x)`.
CONVKIT_API Tensor hard_swish(const Tensor& x, Context& context = default_context());
CONVKIT_API Tensor tanh(const Tensor& x, Context& context = default_context());

}  // namespace convkit
