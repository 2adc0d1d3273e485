// One description of a call to any window operator, so that a test can loop over them all.
#pragma once

#include <array>
#include <vector>

#include "convkit/conv.h"
#include "convkit/error.h"

namespace convkit::test {

enum class Op {
  conv,
  conv_transpose,
  depthwise_conv,
  separable_conv,
  max_pool,
  avg_pool,
  lp_pool,
  upsample,
  dilate,
  unfold,
  fold,
};
inline constexpr std::array kOpNames = {
    "conv",   "convTranspose", "depthwiseConv", "separableConv", "maxPool", "avgPool",
    "lpPool", "upsample",      "dilate",        "unfold",        "fold"};
inline constexpr std::array kAlgorithmNames = {"auto", "direct", "winograd", "xnnpack", "fft"};
inline constexpr std::array kWeightLayoutNames = {"",     "hwio", "oihw", "ohwi",
                                                  "hwoi", "iohw", "ihwo"};
inline constexpr std::array kPaddingNames = {"valid", "same", "sameLower", "causal"};

constexpr bool is_conv(Op op) { return op <= Op::separable_conv; }
constexpr bool is_pool(Op op) { return op >= Op::max_pool && op <= Op::lp_pool; }

/// The places of a call's tensors, and of their gradients. Depthwise weights and the kernel of
/// `dilate` are at `kWeight`.
enum Role : std::size_t { kInput, kWeight, kPointwise, kBias, kRoles };
using Tensors = std::array<Tensor, kRoles>;

/// Each operator takes the fields that its options have.
struct Call {
  Op op = Op::conv;
  Tensors tensors = {};
  Layout layout = Layout::channels_last;
  /// Also `scale` and `size`.
  Dims window = {};
  PerAxis stride = {};
  PaddingSpec padding = {};
  PerAxis dilation = {};
  std::int64_t groups = 1;
  WeightLayout weight_layout = WeightLayout::automatic;
  Activation activation = Activation::none;
  Algorithm algorithm = Algorithm::automatic;
  PerAxis output_padding = {};
  Dims output_size = {};
  bool ceil_mode = false;
  bool count_padding = false;
  double p = 2;
  Tensor out = {};
  WrtSet wrt = {};

  Tensor forward(Context& context) const;
  /// `unfold` and `fold` serve as each other's gradient.
  Tensors backward(const Tensor& dy, Context& context) const;
  [[nodiscard]] Operator prepare(Context& context) const;
};

/// The algorithms that a call to `op` may name.
std::vector<Algorithm> algorithms_of(Op op);
/// Whether `error` only says that the named algorithm does not serve the call.
bool is_declined(const Call& call, const Error& error);

}  // namespace convkit::test
