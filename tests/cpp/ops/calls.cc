#include "calls.h"

#include <fstream>
#include <map>

#include "autodiff/recording.h"

namespace convkit::test {
namespace {

using Op = detail::ElementOp;
constexpr Layout kFirst = Layout::channels_first;
constexpr Layout kLast = Layout::channels_last;

/// The functions that only networks use.
Tensor inner(Context& context, Op op, const Operand& a, const Operand& b = 0.0,
             const Operand& c = 0.0) {
  return detail::eager("inner", context,
                       [&](detail::Eager& builder) { return builder.map(op, a, b, c); });
}

BatchNormOptions with_statistics(BatchNormOptions options, const Tensor& x) {
  options.mean = filled({6}, 1, -4, x.dtype());
  options.variance = filled({6}, 2, 1, x.dtype());
  return options;
}

Tensor with_running(const Tensor& x, Context& context) {
  const BatchNormOptions options = with_statistics({.training = true}, x);
  const Tensor y = batch_norm(x, options, context);
  return add(mul(y, options.mean, context), options.variance, context);
}

#define CALL(name, ...) {#name, [](const Tensors& t, Context& c) { return __VA_ARGS__; }}

std::map<std::string, decltype(OperatorCall::function)> functions() {
  return {
      CALL(add, add(t[0], t[1], c)),
      CALL(sub, sub(t[0], t[1], c)),
      CALL(mul, mul(t[0], t[1], c)),
      CALL(div, div(t[0], t[1], c)),
      CALL(pow, pow(t[0], t[1], c)),
      CALL(minimum, minimum(t[0], t[1], c)),
      CALL(maximum, maximum(t[0], t[1], c)),
      CALL(abs, abs(t[0], c)),
      CALL(exp, exp(t[0], c)),
      CALL(relu, relu(t[0], c)),
      CALL(sigmoid, sigmoid(t[0], c)),
      CALL(tanh, tanh(t[0], c)),
      CALL(log, log(t[0], c)),
      CALL(sqrt, sqrt(t[0], c)),
      CALL(silu, silu(t[0], c)),
      CALL(leaky_relu, leaky_relu(t[0], {}, c)),
      CALL(elu, elu(t[0], {}, c)),
      CALL(gelu, gelu(t[0], {}, c)),
      CALL(sum, sum(t[0], {}, c)),
      CALL(softmax, softmax(t[0], {}, c)),
      CALL(mish, mish(t[0], {}, c)),
      CALL(softplus, softplus(t[0], {}, c)),
      CALL(erf, erf(t[0], {}, c)),
      CALL(numbers,
           add(add(div(pow(sub(1, t[0], c), 3, c), 4, c), pow(2, t[0], c), c), pow(t[0], 2, c), c)),
      CALL(shared_input, add(mul(t[0], t[0], c), maximum(t[0], t[0], c), c)),
      CALL(hardswish, hard_swish(t[0], c)),
      CALL(hardsigmoid, hard_sigmoid(t[0], c)),
      CALL(selu, selu(t[0], {}, c)),
      CALL(gelu_tanh, gelu(t[0], {GeluApproximation::tanh}, c)),
      CALL(clamp, clamp(t[0], {-1, 2}, c)),
      CALL(reciprocal, neg(reciprocal(t[0], {}, c), {}, c)),
      CALL(prelu, prelu(t[0], t[1], {}, c)),
      CALL(where, where(greater(t[0], 0, {}, c), t[0], t[1], {}, c)),
      CALL(clamp_tensors, inner(c, Op::clamp, t[0], sub(t[1], 4, c), t[2])),
      CALL(neg, neg(t[0], {}, c)),
      CALL(sign, sign(t[0], {}, c)),
      CALL(round, round(t[0], {}, c)),
      CALL(floor, floor(t[0], {}, c)),
      CALL(ceil, ceil(t[0], {}, c)),
      CALL(sin, sin(t[0], {}, c)),
      CALL(cos, cos(t[0], {}, c)),
      CALL(atan, atan(t[0], {}, c)),
      CALL(sinh, sinh(t[0], {}, c)),
      CALL(cosh, cosh(t[0], {}, c)),
      CALL(asinh, asinh(t[0], {}, c)),
      CALL(acosh, acosh(t[0], {}, c)),
      CALL(softsign, softsign(t[0], {}, c)),
      CALL(tan, tan(div(t[0], 8, c), {}, c)),
      CALL(asin, asin(div(t[0], 8, c), {}, c)),
      CALL(acos, acos(div(t[0], 8, c), {}, c)),
      CALL(atanh, atanh(div(t[0], 8, c), {}, c)),
      CALL(remainder, remainder(mul(t[0], -4, c), t[1], {}, c)),
      CALL(fmod, fmod(mul(t[0], -4, c), t[1], {}, c)),
      CALL(lerp, lerp(t[0], t[1], t[2], {}, c)),
      CALL(softshrink, inner(c, Op::shrink, t[0], 0.5, 0.5)),
      CALL(prod, prod(t[0], {0}, c)),
      CALL(prod_zeros, prod(sub(t[0], clamp(detach(t[0], c), {.max = 0}, c), c), {0}, c)),
      CALL(logsumexp, logsumexp(t[0], {{1, 3}}, c)),
      CALL(cumsum, cumsum(t[0], {1}, c)),
      CALL(cumsum_back, cumsum(t[0], {.exclusive = true, .reverse = true}, c)),
      CALL(flip, flip(t[0], {{0, -1}}, c)),
      CALL(stack, stack({t[0], t[1], t[0]}, {-2}, c)),
      CALL(split, mul(split(t[0], {.size = 3}, c)[0], split(t[0], {.sizes = {6, 1}}, c)[1], c)),
      CALL(detach, mul(t[0], detach(t[0], c), c)),
      CALL(einsum_batched, einsum("bij,bkj->bik", t, c)),
      CALL(einsum_implicit, einsum("...ja, aB", t, c)),
      CALL(einsum_diagonal, einsum("iji,j->i", t, c)),
      CALL(einsum_chain, einsum("ij,...jk,...kl,m->l...i", t, c)),
      CALL(einsum_outer, einsum("ij,ik->kji", t, c)),
      CALL(antialias_bilinear, resize(t[0], {kFirst, {9, 2}, ResizeMode::linear, false, true}, c)),
      CALL(antialias_bicubic, resize(t[0], {kFirst, {9, 2}, ResizeMode::cubic, false, true}, c)),
      CALL(matmul, matmul(t[0], t[1], c)),
      CALL(sum_axes, sum(t[0], {{0, -2}}, c)),
      CALL(mean, mean(t[0], {{1, 2}, true}, c)),
      CALL(max, max(t[0], {1}, c)),
      CALL(max_ties, add(max(clamp(t[0], {.max = 1}, c), {-1}, c),
                         max(concat({t[0], t[0]}, {}, c), {-1}, c), c)),
      CALL(min, min(t[0], {{0, 3}}, c)),
      CALL(l2, norm(t[0], {1, true}, c)),
      CALL(log_softmax, log_softmax(t[0], {1}, c)),
      CALL(concat, concat({t[0], t[1], t[0]}, {}, c)),
      CALL(views,
           t[0].permute({2, 0, 3, 1}).slice(2, 1, 6, 2).reshape({-1, 3}, c).clone(c).contiguous(c)),
      CALL(pad, pad(t[0], {.padding = {{0, 3}, {2, -1}}, .value = 0.5}, c)),
      CALL(resize, resize(t[0], {.size = {7, 3}}, c)),
      CALL(resize_exact, resize(t[0], {kFirst, {7, 3}, ResizeMode::nearest_exact}, c)),
      CALL(resize_linear, resize(t[0], {kLast, {9, 1}, ResizeMode::linear}, c)),
      CALL(resize_1d, resize(t[0], {kFirst, {11}, ResizeMode::linear, true}, c)),
      CALL(resize_3d, resize(t[0], {kLast, {3, 7, 4}, ResizeMode::linear}, c)),
      CALL(resize_cubic, resize(t[0], {kLast, {9, 3}, ResizeMode::cubic}, c)),
      CALL(depth_to_space, depth_to_space(t[0], {kLast, 2}, c)),
      CALL(depth_to_space_first, depth_to_space(t[0], {kFirst, 2}, c)),
      CALL(batch_norm, batch_norm(t[0], {.weight = t[1], .bias = t[2], .training = true}, c)),
      CALL(batch_norm_first,
           batch_norm(t[0], {.layout = kFirst, .weight = t[1], .training = true}, c)),
      CALL(batch_norm_far, batch_norm(add(t[0], 30, c), {.training = true}, c)),
      CALL(batch_norm_given, batch_norm(t[0], with_statistics({kLast, t[1], t[2]}, t[0]), c)),
      CALL(batch_norm_running, with_running(t[0], c)),
      CALL(group_norm, group_norm(t[0], {kLast, 2, t[1], t[2]}, c)),
      CALL(group_norm_first, group_norm(t[0], {kFirst, 3, t[1], t[2]}, c)),
      CALL(layer_norm, layer_norm(t[0], {{}, t[1], t[2]}, c)),
      CALL(layer_norm_plain, layer_norm(t[0], {}, c)),
      CALL(layer_norm_axis, layer_norm(t[0], {1, t[1]}, c)),
      CALL(conv_relu,
           conv(t[0], t[1],
                {.layout = kFirst, .bias = t[2], .padding = 1, .activation = Activation::relu}, c)),
      CALL(conv_relu6,
           conv(t[0], t[1], {.layout = kFirst, .stride = 2, .activation = Activation::relu6}, c)),
      CALL(conv_summed, sum(conv(t[0], t[1], {kFirst, t[2]}, c), {}, c)),
      CALL(conv_transpose, conv_transpose(t[0], t[1], {kFirst, t[2], 2}, c)),
      CALL(depthwise_conv, depthwise_conv(t[0], t[1], {kFirst}, c)),
      CALL(separable_conv, separable_conv(t[0], t[1], t[2], {kFirst, t[3]}, c)),
      CALL(max_pool, max_pool(t[0], {kLast, {2, 2}, 1}, c)),
      CALL(avg_pool, sum(avg_pool(t[0], {kLast, {2, 2}}, c), {2, true}, c)),
      CALL(lp_pool, lp_pool(t[0], {kLast, {2, 2}}, c)),
      CALL(upsample, upsample(t[0], {kLast, {2, 3}}, c)),
      CALL(dilate, dilate(t[0], t[1], {kFirst}, c)),
      CALL(unfold, unfold(t[0], {kFirst, {2, 2}, 1, 1}, c)),
      CALL(fold, fold(t[0], {kFirst, {4, 3}}, c)),
      CALL(pad_reflect, pad(t[0], {kFirst, {{1, 0}, {2, 3}}, PadMode::reflect}, c)),
      CALL(pad_replicate, pad(t[0], {kFirst, {{1, 0}, {2, 3}}, PadMode::replicate}, c)),
      CALL(pad_circular, pad(t[0], {kFirst, {{1, 0}, {2, 3}}, PadMode::circular}, c)),
  };
}

Shape read_shape(std::istream& file) {
  Shape shape;
  int rank = 0;
  file >> rank;
  for (std::int64_t size = 0; rank > 0 && file >> size; --rank) shape.push_back(size);
  return shape;
}

}  // namespace

Tensor filled(const Shape& shape, int seed, double low, DType dtype) {
  Values all(static_cast<std::size_t>(detail::element_count(shape)));
  int step = seed * 101 + 7;
  for (double& value : all) {
    value = low + (4 - low) * (step % 1009 + 0.25) / 1009;
    step = step % 1009 + 389;
  }
  return tensor(all, shape, dtype);
}

Tensors OperatorCall::differentiate(const Tensors& at, Context& context) const {
  NamedTensors parameters;
  for (const Tensor& input : at) parameters[std::to_string(parameters.size())] = input;
  Tensors all(1);
  const auto loss = [&] {
    all[0] = function(at, context);
    return sum(mul(all[0], filled(all[0].shape(), 9, -4, all[0].dtype()), context), {}, context);
  };
  const NamedTensors grads = value_and_grad(loss, parameters, context).grads;
  for (const auto& [index, grad] : grads) all.push_back(grad);
  return all;
}

std::vector<OperatorCall> operator_calls() {
  const auto by_name = functions();
  auto uncalled = by_name;
  std::vector<OperatorCall> calls;
  std::ifstream file("tests/cpp/ops/pytorch.txt");
  double low = 0;
  int count = 0;
  for (std::string name; file >> name >> low >> count;) {
    const std::string function = name.starts_with("matmul") ? "matmul" : name;
    OperatorCall call = {name, by_name.at(function)};
    uncalled.erase(function);
    for (int i = 0; i < count; ++i) call.inputs.push_back(filled(read_shape(file), i, low));
    call.result = read_shape(file);
    for (int i = 0; i <= count; ++i) file >> call.dots.emplace_back();
    calls.push_back(call);
  }
  for (const auto& [name, function] : uncalled) ADD_FAILURE() << "pytorch.txt lacks " << name;
  return calls;
}

}  // namespace convkit::test
