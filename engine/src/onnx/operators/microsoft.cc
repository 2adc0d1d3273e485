// Float operators from outside the current standard: those that ONNX Runtime's optimiser writes,
// and those that ONNX has retired. Each is lowered to its parts, which a plan then fuses by itself.
#include <cmath>

#include "core/copy.h"
#include "onnx/operators/window.h"
#include "primitives/normalize.h"

namespace convkit::detail::onnx {
namespace {

using Op = ElementOp;

/// The choices of `kActivation`, in the same order.
enum class Fused : std::uint8_t {
  relu,
  sigmoid,
  tanh,
  hard_swish,
  softplus,
  softsign,
  leaky_relu,
  elu,
  thresholded_relu,
  clip,
  hard_sigmoid,
  selu,
};

constexpr AttributeRule kActivation = attr::choice(
    "activation",
    "Relu|Sigmoid|Tanh|HardSwish|Softplus|Softsign|LeakyRelu|Elu|ThresholdedRelu|Clip|HardSigmoid|"
    "Selu");

/// Applies the node's activation, if it has one. `given` holds the parameters in the order of the
/// standard operator's attributes, and NaN for each one that takes its default.
Value activate(Call& call, const Value& x, const std::array<double, 2>& given) {
  if (!call.has("activation")) return x;
  Builder& b = call.b;
  const auto parameter = [&](std::size_t i, double otherwise) {
    return std::isnan(given[i]) ? otherwise : given[i];
  };
  switch (static_cast<Fused>(call.integer("activation"))) {
    case Fused::relu:
      return b.map(Op::relu, x);
    case Fused::sigmoid:
      return b.map(Op::sigmoid, x);
    case Fused::tanh:
      return b.map(Op::tanh, x);
    case Fused::hard_swish:
      return b.map(Op::hard_swish, x);
    case Fused::softplus:
      return b.map(Op::softplus, x);
    case Fused::softsign:
      return b.map(Op::softsign, x);
    case Fused::leaky_relu:
      return b.map(Op::leaky_relu, x, parameter(0, 0.01));
    case Fused::elu:
      return b.map(Op::elu, x, parameter(0, 1), 1.0);
    case Fused::thresholded_relu:
      return b.map(Op::where, b.map(Op::greater, x, parameter(0, 1)), x, 0.0);
    case Fused::clip:
      return b.map(Op::clamp, x, parameter(0, -HUGE_VAL), parameter(1, HUGE_VAL));
    case Fused::hard_sigmoid:
      return b.map(Op::hard_sigmoid, x, parameter(0, 0.2), parameter(1, 0.5));
    case Fused::selu:
      return b.map(Op::elu, x, parameter(0, 1.6732632423543772), parameter(1, 1.0507009873554805));
  }
  return x;
}

/// `x` plus the input at `place`, which is optional and must broadcast to the shape of `x`.
Value plus_input(Call& call, const Value& x, std::size_t place) {
  if (!call[place]) return x;
  Value sum = call.b.map(Op::add, x, call[place]);
  if (sum.shape() != x.shape()) fail("cannot add {} to {}", {call.shape(place), x.shape()});
  return sum;
}

Value fused_conv(Call& call) {
  std::vector<double> given = call.reals("activation_params");
  given.resize(2, NAN);
  const Value sum = plus_input(call, convolve(call, call[0], call[1], call[2]), 3);
  return activate(call, sum, {given[0], given[1]});
}

Value fused_gemm(Call& call) {
  const bool is_selu = static_cast<Fused>(call.integer("activation")) == Fused::selu;
  return activate(call, find_operator("Gemm")->lower(call),
                  {call.real("activation_alpha", NAN),
                   call.real(is_selu ? "activation_gamma" : "activation_beta", NAN)});
}

Value fused_matmul(Call& call) {
  Builder& b = call.b;
  const auto operand = [&](std::size_t place, const char* transposed, const char* batch_inside) {
    const std::size_t rank = call.shape(place).size();
    if (rank < 2) return call[place];
    Dims axes = identity_axes(rank);
    // The rows are then the first axis, and the batch's axes lie between them and the columns.
    if (call.integer(batch_inside) != 0) {
      for (std::size_t i = 0; i + 2 < rank; ++i) std::swap(axes[i], axes[i + 1]);
    }
    if (call.integer(transposed) != 0) std::swap(axes[rank - 2], axes[rank - 1]);
    return b.permute(call[place], axes);
  };
  const Value left = operand(0, "transA", "transBatchA");
  const Value product = b.matmul(left, operand(1, "transB", "transBatchB"));
  const double alpha = call.real("alpha", 1);
  return alpha == 1 ? product : b.map(Op::mul, product, alpha);
}

Value exact_gelu(Call& call) { return call.b.map(Op::gelu, plus_input(call, call[0], 1)); }

Value fast_gelu(Call& call) { return call.b.map(Op::gelu_tanh, plus_input(call, call[0], 1)); }

Value quick_gelu(Call& call) {
  Builder& b = call.b;
  const double alpha = call.real("alpha", 1.702);
  if (alpha == 1) return b.map(Op::silu, call[0]);
  return b.map(Op::mul, b.map(Op::sigmoid, b.map(Op::mul, call[0], alpha)), call[0]);
}

Value skip_layer_norm(Call& call) {
  Builder& b = call.b;
  if (call.wants(1) || call.wants(2))
    fail(ErrorCode::unsupported, "the outputs mean and inv_std_var are not supported");
  const Value sum = plus_input(call, plus_input(call, call[0], 4), 1);
  if (call.wants(3)) call.give(3, sum);
  const Dims axes = {static_cast<Index>(call.axis(-1))};
  return b.apply(Normalize::layer(axes, call.real("epsilon", 1e-12)), {sum, call[2], call[3]});
}

Value affine(Call& call) {
  return call.b.map(Op::mul_add, call[0], call.real("alpha", 1), call.real("beta", 0));
}

Value image_scaler(Call& call) {
  Builder& b = call.b;
  std::vector<double> bias = call.reals("bias");
  const double scale = call.real("scale", 1);
  if (bias.empty()) return b.map(Op::mul, call[0], scale);
  expect_count("bias", bias.size(), static_cast<std::size_t>(call.channels()));
  const Shape each = joined({call.channels()}, repeated(call.rank() - 2, 1));
  const View terms = View::dense(bias.data(), DType::float64, each);
  return b.map(Op::mul_add, call[0], scale, copy_of(b.engine(), terms, call.dtype()));
}

/// `border` is left, top, right and bottom. `scale` is the result's height and width, and replaces
/// the last two borders.
Value crop(Call& call) {
  if (call.rank() != 4) fail("input {} is not a batch of 2D images", {call.shape()});
  const std::vector<Index> border = call.integers("border");
  const std::vector<Index> size = call.integers("scale");
  expect_count("border", border.size(), 4);
  if (!size.empty()) expect_count("scale", size.size(), 2);
  Value y = call[0];
  for (std::size_t i = 0; i < 2; ++i) {
    const Index extent = call.shape()[2 + i];
    const Index before = border[1 - i];
    const Index after = border[3 - i];
    if (before < 0 || after < 0 || before > extent || after > extent - before)
      fail("border {} does not fit input {}", {Dims(border), call.shape()});
    const Index count = size.empty() ? extent - before - after : size[i];
    if (count < 0 || count > extent - before)
      fail("scale {} does not fit input {}", {Dims(size), call.shape()});
    y = call.b.slice(y, 2 + i, before, count);
  }
  return y;
}

constexpr InputRule kFloats = in::floating("X");
constexpr AttributeRule kAlphaNumber = attr::real("alpha");
constexpr AttributeRule kTransA = attr::flag("transA");
constexpr AttributeRule kTransB = attr::flag("transB");

constexpr OperatorDefinition kMicrosoftOperators[] = {
    {"com.microsoft.FusedConv",
     fused_conv,
     {kFloats, in::floating("W"), in::optional(in::floating("B")), in::optional(in::floating("Z"))},
     {kStrides, kDilations, kPads, kAutoPad, kKernelShape, kGroup, kActivation,
      attr::reals("activation_params")}},
    {"com.microsoft.FusedGemm",
     fused_gemm,
     {in::floating("A"), in::floating("B"), in::optional(in::floating("C"))},
     {kAlphaNumber, attr::real("beta"), kTransA, kTransB, kActivation,
      attr::real("activation_alpha"), attr::real("activation_beta"),
      attr::real("activation_gamma")}},
    {"com.microsoft.FusedMatMul",
     fused_matmul,
     {in::floating("A"), in::floating("B")},
     {kAlphaNumber, kTransA, kTransB, attr::flag("transBatchA"), attr::flag("transBatchB")}},
    {"com.microsoft.Gelu", exact_gelu, {kFloats}},
    {"com.microsoft.BiasGelu", exact_gelu, {in::floating("A"), in::floating("B")}},
    {"com.microsoft.FastGelu", fast_gelu, {kFloats, in::optional(in::floating("bias"))}},
    {"com.microsoft.QuickGelu", quick_gelu, {kFloats}, {kAlphaNumber}},
    {"com.microsoft.SkipLayerNormalization",
     skip_layer_norm,
     {in::floating("input"), in::floating("skip"), in::floating("gamma"),
      in::optional(in::floating("beta")), in::optional(in::floating("bias"))},
     {attr::real("epsilon")},
     4},
    {"Affine", affine, {kFloats}, {kAlphaNumber, attr::real("beta")}},
    {"ImageScaler",
     image_scaler,
     {in::floating("input")},
     {attr::real("scale"), attr::reals("bias")}},
    {"Crop",
     crop,
     {in::typed("input")},
     {attr::required(attr::integers("border")), attr::integers("scale")}},
};

}  // namespace

OperatorTable microsoft_operators() { return kMicrosoftOperators; }

}  // namespace convkit::detail::onnx
