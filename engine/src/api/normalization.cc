#include "convkit/normalization.h"

#include <algorithm>
#include <cmath>

#include "autodiff/recording.h"
#include "core/copy.h"
#include "core/tensor_state.h"
#include "primitives/checks.h"
#include "primitives/normalize.h"

namespace convkit {

using namespace detail;

namespace {

void update_running(Engine& engine, const Tensor& x, const Tensor& moments,
                    const BatchNormOptions& options, const Context& context) {
  const View& mean = writable_view(options.mean, "mean");
  const View& variance = writable_view(options.variance, "variance");
  if (overlaps(mean, variance)) fail("mean and variance share memory; give each its own tensor");
  Eager unrecorded(engine);
  const auto [new_mean, new_variance] =
      running_statistics(unrecorded, x, moments, options.mean, options.variance, options.momentum);
  if (Recording* recording = active_recording()) {
    recording->record_side_effect(context, options.mean);
    recording->record_side_effect(context, options.variance);
  }
  // Nothing throws from here on, so both change or neither does.
  copy_here(engine, mean, view_of(new_mean));
  copy_here(engine, variance, view_of(new_variance));
}

/// A layer's weight or bias, which has the sizes of `axes`, in a shape that broadcasts to `x`.
Value lined_up(Builder& b, const Tensor& tensor, const char* name, const View& x,
               const Dims& axes) {
  if (!tensor) return {};
  matching_view(tensor, name, x);
  const Shape expected = x.permuted(axes).shape;
  if (tensor.shape() != expected) {
    fail("{} must be {}, the sizes of axes {} of the input {}, got {}",
         {name, expected, axes, x.shape, tensor.shape()});
  }
  Dims sorted;
  Shape shape;
  for (Index axis = std::ranges::min(axes); axis < static_cast<Index>(x.rank()); ++axis) {
    const Index* found = std::ranges::find(axes, axis);
    if (found != axes.end()) sorted.push_back(found - axes.begin());
    shape.push_back(found != axes.end() ? x.shape[static_cast<std::size_t>(axis)] : 1);
  }
  return b.reshape(b.permute(tensor, sorted), shape);
}

}  // namespace

Tensor batch_norm(const Tensor& x, const BatchNormOptions& options, Context& context) {
  return eager("batchNorm", context, [&](Eager& b) {
    const Normalize norm = Normalize::batch(options.layout, options.epsilon);
    const std::array<Value, 5> list = {x, options.weight, options.bias, options.mean,
                                       options.variance};
    const std::span<const Value> all = list;
    // The running statistics are checked also where the batch's own are used.
    if (options.training && (options.mean || options.variance)) {
      static_cast<void>(norm.infer(ViewsOf(Inputs(all))));
    }
    if (std::isnan(options.momentum) || options.momentum < 0 || options.momentum > 1) {
      fail("momentum must be between 0 and 1, got {}", {options.momentum});
    }
    if (!options.mean && !options.variance && !options.training) {
      if (float_view(x, "input").rank() >= 2) {
        check_by_channel(ViewsOf(Inputs(all)), 1, "weight", options.layout);
        check_by_channel(ViewsOf(Inputs(all)), 2, "bias", options.layout);
      }
      fail("needs mean and variance, or training: true to use the batch's own");
    }
    Values outputs = b.apply_all(norm, Inputs(all).first(options.training ? 3 : 5));
    if (options.training && options.mean && x.size() > 0) {
      update_running(b.engine(), x, outputs[1], options, context);
    }
    return outputs[0];
  });
}

Tensor group_norm(const Tensor& x, const GroupNormOptions& options, Context& context) {
  return eager("groupNorm", context,
               Normalize::group(options.layout, options.groups, options.epsilon),
               {x, options.weight, options.bias});
}

Tensor layer_norm(const Tensor& x, const LayerNormOptions& options, Context& context) {
  return eager("layerNorm", context, [&](Eager& b) {
    const View& input = float_view(x, "input");
    Dims axes = options.axes.values();
    if (axes.empty()) {
      const Tensor& given = options.weight ? options.weight : options.bias;
      const auto count = std::max<Index>(1, given ? std::ssize(given.shape()) : 1);
      for (Index axis = -count; axis < 0; ++axis) axes.push_back(axis);
    }
    axes = resolve_axes(axes, input.rank());
    return b.apply(Normalize::layer(axes, options.epsilon),
                   {x, lined_up(b, options.weight, "weight", input, axes),
                    lined_up(b, options.bias, "bias", input, axes)});
  });
}

}  // namespace convkit
