#include "window/call.h"

#include "convkit/pool.h"
#include "convkit/window_ops.h"

namespace convkit::test {
namespace {

/// Becomes whichever struct of options a function takes.
struct AnyOptions {
  const Call& call;

  template <class Options>
  operator Options() const {
    Options options;
#define CONVKIT_SET(field, value) \
  if constexpr (requires { options.field; }) options.field = call.value
    CONVKIT_SET(layout, layout);
    CONVKIT_SET(bias, tensors[kBias]);
    CONVKIT_SET(window, window);
    CONVKIT_SET(scale, window);
    CONVKIT_SET(size, window);
    CONVKIT_SET(stride, stride);
    CONVKIT_SET(padding, padding);
    CONVKIT_SET(dilation, dilation);
    CONVKIT_SET(groups, groups);
    CONVKIT_SET(weight_layout, weight_layout);
    CONVKIT_SET(activation, activation);
    CONVKIT_SET(algorithm, algorithm);
    CONVKIT_SET(output_padding, output_padding);
    CONVKIT_SET(output_size, output_size);
    CONVKIT_SET(ceil_mode, ceil_mode);
    CONVKIT_SET(count_padding, count_padding);
    CONVKIT_SET(p, p);
    CONVKIT_SET(out, out);
    CONVKIT_SET(wrt, wrt);
#undef CONVKIT_SET
    return options;
  }
};

Tensors by_role(const ConvGradients& grads) { return {grads.input, grads.weight, {}, grads.bias}; }

/// The call that undoes the shape of an `unfold` or a `fold`.
Call counterpart(const Call& call, const Tensor& dy) {
  const Shape& shape = call.tensors[kInput].shape();
  const std::size_t rank = call.window.size();
  const bool last = call.layout == Layout::channels_last;
  // An unfolded image's size and a folded one's window lie just before the channels, or end the
  // shape, or end it but for the positions.
  const std::size_t end = shape.size() - (last ? 1 : call.op == Op::fold ? rank : 0);
  Call other = call;
  other.op = call.op == Op::fold ? Op::unfold : Op::fold;
  other.window = std::span(shape.data() + end - rank, rank);
  other.tensors[kInput] = dy;
  other.out = {};
  return other;
}

}  // namespace

Tensor Call::forward(Context& context) const {
  const auto& [x, weight, pointwise, bias] = tensors;
  const AnyOptions options{*this};
  switch (op) {
    case Op::conv:
      return conv(x, weight, options, context);
    case Op::conv_transpose:
      return conv_transpose(x, weight, options, context);
    case Op::depthwise_conv:
      return depthwise_conv(x, weight, options, context);
    case Op::separable_conv:
      return separable_conv(x, weight, pointwise, options, context);
    case Op::max_pool:
      return max_pool(x, options, context);
    case Op::avg_pool:
      return avg_pool(x, options, context);
    case Op::lp_pool:
      return lp_pool(x, options, context);
    case Op::upsample:
      return upsample(x, options, context);
    case Op::dilate:
      return dilate(x, weight, options, context);
    case Op::unfold:
      return unfold(x, options, context);
    default:
      return fold(x, options, context);
  }
}

Tensors Call::backward(const Tensor& dy, Context& context) const {
  const auto& [x, weight, pointwise, bias] = tensors;
  const AnyOptions options{*this};
  switch (op) {
    case Op::conv:
      return by_role(conv_backward(dy, x, weight, options, context));
    case Op::conv_transpose:
      return by_role(conv_transpose_backward(dy, x, weight, options, context));
    case Op::depthwise_conv:
      return by_role(depthwise_conv_backward(dy, x, weight, options, context));
    case Op::separable_conv: {
      const auto grads = separable_conv_backward(dy, x, weight, pointwise, options, context);
      return {grads.input, grads.depthwise, grads.pointwise, grads.bias};
    }
    case Op::max_pool:
      return {max_pool_backward(dy, x, options, context)};
    case Op::avg_pool:
      return {avg_pool_backward(dy, x, options, context)};
    case Op::lp_pool:
      return {lp_pool_backward(dy, x, options, context)};
    case Op::upsample:
      return {upsample_backward(dy, x, options, context)};
    case Op::dilate: {
      const auto grads = dilate_backward(dy, x, weight, options, context);
      return {grads.input, grads.kernel};
    }
    default:
      return {counterpart(*this, dy).forward(context)};
  }
}

Operator Call::prepare(Context& context) const {
  const Tensor& weight = tensors[kWeight];
  const AnyOptions options{*this};
  switch (op) {
    case Op::conv:
      return prepare_conv(weight, options, context);
    case Op::conv_transpose:
      return prepare_conv_transpose(weight, options, context);
    case Op::depthwise_conv:
      return prepare_depthwise_conv(weight, options, context);
    default:
      return prepare_separable_conv(weight, tensors[kPointwise], options, context);
  }
}

std::vector<Algorithm> algorithms_of(Op op) {
  using enum Algorithm;
  if (is_conv(op)) return {automatic, direct, winograd, xnnpack, fft};
  if (is_pool(op)) return {automatic, direct, xnnpack};
  return {automatic};
}

bool is_declined(const Call& call, const Error& error) {
  return error.code() == ErrorCode::unsupported && call.algorithm > Algorithm::direct;
}

}  // namespace convkit::test
