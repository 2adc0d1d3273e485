#include "convkit/normalization.h"

#include <algorithm>
#include <cmath>

#include "autodiff/tape.h"
#include "core/axes.h"
#include "core/copy.h"
#include "core/engine.h"
#include "core/tensor_state.h"
#include "math/moments.h"
#include "math/staging_buffer.h"
#include "ops/arguments.h"
#include "ops/recorded.h"

namespace convkit {
namespace detail {
namespace {

View view_or_none(const Tensor& tensor) { return tensor ? view_of(tensor) : View(); }

/// The statistics in a float64 tensor `[2, count]`.
Moments moments_of(const Tensor& tensor) {
  auto* values = tensor.data<double>();
  return {values, values + tensor.shape()[1]};
}

View statistic(const Tensor& moments, Index row) {
  return view_of(moments).sliced(0, row, 1).permuted({1});
}

/// One call, as its gradient sees it too.
struct Normalization {
  /// Puts the axes in the order that `grouping` has them in.
  Dims order;
  Grouping grouping;
  double epsilon = 0;
  bool measured = true;

  /// The inputs are `x`, `weight`, `bias` and the given statistics; `x`, `weight` and the moments
  /// are saved.
  void operator()(Backward& back) const {
    back.refuse(3, "mean");
    back.refuse(4, "variance");
    const View& x = view_of(back.saved(0));
    const auto by_channel = [&](std::size_t input) {
      return back.wants(input) ? zeros({grouping.channels}, x.dtype, back.context) : Tensor();
    };
    Tensor gradients[] = {back.wants(0) ? back.spare() : Tensor(), by_channel(1), by_channel(2)};
    if (x.size() > 0) {
      standardize_backward(back.engine, grouping,
                           {gradients[0] ? view_of(gradients[0]).permuted(order) : View(),
                            view_or_none(gradients[1]), view_or_none(gradients[2])},
                           view_of(back.grad).permuted(order), x.permuted(order),
                           moments_of(back.saved(2)), {view_or_none(back.saved(1)), {}, epsilon},
                           measured);
    }
    for (std::size_t i = 0; i < 3; ++i) back.give(i, std::move(gradients[i]));
  }

  /// Uses `mean` and `variance` if they are given, else those of `x`. Leaves them in `moments`.
  Tensor run(Engine& engine, const Tensor& x, const Tensor& weight, const Tensor& bias,
             Tensor& moments, const Tensor& mean = {}, const Tensor& variance = {}) const {
    Tensor y = allocate(x.shape(), x.dtype());
    if (x.size() > 0) {
      const View input = view_of(x).permuted(order);
      moments = allocate({2, grouping.count()}, DType::float64);
      if (measured) {
        measure(engine, grouping, input, moments_of(moments));
      } else {
        copy(engine, statistic(moments, 0), view_of(mean));
        copy(engine, statistic(moments, 1), view_of(variance));
      }
      standardize(engine, grouping, view_of(y).permuted(order), input, moments_of(moments),
                  {view_or_none(weight), view_or_none(bias), epsilon});
    }
    const Tensor inputs[] = {x, weight, bias, mean, variance};
    if (tracked(inputs)) record(y, inputs, {x, weight, moments}, *this);
    return y;
  }
};

/// The order of axes that shows `x` as `[N, spatial…, C]`.
Dims channels_last_order(const View& x, Layout layout) {
  if (x.rank() < 2) fail("the input must have a batch and a channel axis, got {}", {x.shape});
  return channels_last_axes(x.rank(), layout);
}

void check_by_channel(const Tensor& tensor, const char* name, const View& x, Layout layout) {
  if (!tensor) return;
  matching_view(tensor, name, x);
  const bool last = layout == Layout::channels_last;
  const Shape expected = {last ? x.shape.back() : x.shape[1]};
  if (tensor.shape() == expected) return;
  fail("input {} has {} channels, so {} must be {}, got {}{}",
       {x.shape, expected[0], name, expected, tensor.shape(),
        last && tensor.size() == x.shape[1] ? "; for PyTorch tensors pass layout: 'channelsFirst'"
                                            : ""});
}

void update_running(Engine& engine, const BatchNormOptions& options, const Tensor& moments,
                    Index population, const Context& context) {
  const View& mean = writable_view(options.mean, "mean");
  const View& variance = writable_view(options.variance, "variance");
  if (overlaps(mean, variance)) fail("mean and variance share memory; give each its own tensor");
  const Scratch updated(engine, DType::float64, moments.shape());
  const auto unbiased = static_cast<double>(population) / static_cast<double>(population - 1);
  const auto row = [&](Index i) { return updated.view().sliced(0, i, 1).permuted({1}); };
  for (const Index i : {0, 1}) {
    const Step steps[] = {{ElementOp::mul, 1 - options.momentum},
                          {ElementOp::add_product, statistic(moments, i),
                           options.momentum * (i == 0 ? 1 : unbiased)}};
    map(engine, row(i), i == 0 ? mean : variance, steps);
    restore_on_failure(context, i == 0 ? options.mean : options.variance);
  }
  // Nothing throws from here on, so both change or neither does.
  copy_here(engine, mean, row(0));
  copy_here(engine, variance, row(1));
}

Tensor normalize_batch(Engine& engine, const Tensor& x, const BatchNormOptions& options,
                       const Context& context) {
  const View& input = float_view(x, "input");
  const Dims order = channels_last_order(input, options.layout);
  check_by_channel(options.weight, "weight", input, options.layout);
  check_by_channel(options.bias, "bias", input, options.layout);
  check_by_channel(options.mean, "mean", input, options.layout);
  check_by_channel(options.variance, "variance", input, options.layout);
  check_amount("epsilon", options.epsilon);
  if (std::isnan(options.momentum) || options.momentum < 0 || options.momentum > 1) {
    fail("momentum must be between 0 and 1, got {}", {options.momentum});
  }
  if (!options.mean != !options.variance) fail("mean and variance go together; one is missing");
  if (!options.mean && !options.training) {
    fail("needs mean and variance, or training: true to use the batch's own");
  }

  const Normalization call = {order, Grouping::by_channel(input.permuted(order)), options.epsilon,
                              options.training};
  Tensor moments;
  if (!options.training) {
    return call.run(engine, x, options.weight, options.bias, moments, options.mean,
                    options.variance);
  }
  if (input.size() > 0 && call.grouping.population() == 1) {
    fail("training needs more than one value for each channel, got an input {}", {input.shape});
  }
  Tensor y = call.run(engine, x, options.weight, options.bias, moments);
  if (options.mean && moments) {
    update_running(engine, options, moments, call.grouping.population(), context);
  }
  return y;
}

Tensor normalize_by_group(Engine& engine, const Tensor& x, const GroupNormOptions& options) {
  const View& input = float_view(x, "input");
  const Dims order = channels_last_order(input, options.layout);
  const View arranged = input.permuted(order);
  if (options.groups < 1 || arranged.shape.back() % options.groups != 0) {
    fail("groups is required and must divide the {} channels of the input {}, got {}",
         {arranged.shape.back(), input.shape, options.groups});
  }
  check_by_channel(options.weight, "weight", input, options.layout);
  check_by_channel(options.bias, "bias", input, options.layout);
  check_amount("epsilon", options.epsilon);
  Tensor moments;
  return Normalization{order, Grouping::by_group(arranged, options.groups), options.epsilon}.run(
      engine, x, options.weight, options.bias, moments);
}

Tensor normalize_by_layer(Engine& engine, const Tensor& x, const LayerNormOptions& options,
                          Context& context) {
  const View& input = float_view(x, "input");
  check_amount("epsilon", options.epsilon);
  Dims axes = options.axes.values();
  if (axes.empty()) {
    const Tensor& given = options.weight ? options.weight : options.bias;
    const auto count = std::max<Index>(1, given ? static_cast<Index>(given.shape().size()) : 1);
    for (Index axis = -count; axis < 0; ++axis) axes.push_back(axis);
  }
  axes = resolve_axes(axes, input.rank());
  // `placed` lines the axes of a weight up with those of the input.
  Dims order;
  Dims placed;
  for (Index axis = 0; axis < static_cast<Index>(input.rank()); ++axis) {
    const Index* found = std::ranges::find(axes, axis);
    placed.push_back(found == axes.end() ? -1 : found - axes.begin());
    if (found == axes.end()) order.push_back(axis);
  }
  const std::size_t first = order.size();
  for (const Index axis : axes) order.push_back(axis);
  const View arranged = input.permuted(order);
  const Shape expected = std::span(arranged.shape.data() + first, axes.size());
  for (const auto& [tensor, name] :
       {std::pair(&options.weight, "weight"), std::pair(&options.bias, "bias")}) {
    if (!*tensor) continue;
    matching_view(*tensor, name, input);
    if (tensor->shape() != expected) {
      fail("{} must be {}, the sizes of axes {} of the input {}, got {}",
           {name, expected, axes, input.shape, tensor->shape()});
    }
  }

  if (!tracked({x, options.weight, options.bias})) {
    Tensor y = allocate(input.shape, input.dtype);
    normalize_layers(engine, view_of(y).permuted(order), arranged, first,
                     {view_or_none(options.weight), view_or_none(options.bias), options.epsilon});
    return y;
  }
  Tensor moments;
  Tensor y = Normalization{order, Grouping::by_layer(arranged, first), options.epsilon}.run(
      engine, x, {}, {}, moments);
  if (!options.weight && !options.bias) return y;
  const auto lined_up = [&](const Tensor& tensor, double absent) {
    if (!tensor) return Operand(absent);
    Dims sorted;
    for (const Index axis : placed) {
      if (axis >= 0) sorted.push_back(axis);
    }
    return Operand(tensor.permute(sorted).reshape(view_of(tensor).permuted(placed).shape, context));
  };
  return mapped(engine, ElementOp::mul_add, y, lined_up(options.weight, 1),
                lined_up(options.bias, 0));
}

}  // namespace
}  // namespace detail

Tensor batch_norm(const Tensor& x, const BatchNormOptions& options, Context& context) {
  return detail::entry("batchNorm", context, [&](detail::Engine& engine) {
    return detail::normalize_batch(engine, x, options, context);
  });
}

Tensor group_norm(const Tensor& x, const GroupNormOptions& options, Context& context) {
  return detail::entry("groupNorm", context, [&](detail::Engine& engine) {
    return detail::normalize_by_group(engine, x, options);
  });
}

Tensor layer_norm(const Tensor& x, const LayerNormOptions& options, Context& context) {
  return detail::entry("layerNorm", context, [&](detail::Engine& engine) {
    return detail::normalize_by_layer(engine, x, options, context);
  });
}

}  // namespace convkit
