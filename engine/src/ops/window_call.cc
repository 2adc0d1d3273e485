#include "ops/window_call.h"

#include <algorithm>
#include <array>

namespace convkit::detail {

ImageLayout::ImageLayout(const Shape& shape, Layout layout, std::size_t axes, const char* name,
                         std::size_t extra)
    : channels_first_(layout == Layout::channels_first),
      batched_(shape.size() == axes + extra + 2),
      axes_(axes) {
  if (!batched_ && shape.size() != axes + extra + 1) {
    fail("{} {} has {} axes, but {} spatial axes need {}, or {} without a batch",
         {name, shape, shape.size(), axes, axes + extra + 2, axes + extra + 1});
  }
  std::size_t next = 0;
  if (batched_) batch_ = shape[next++];
  channels_ = channels_first_ ? shape[next++] : shape.back();
  while (size_.size() < axes + extra) size_.push_back(shape[next++]);
  if (channels_ == 0 || std::ranges::count(size_, 0) > 0)
    fail("{} {} has an empty spatial or channel axis", {name, shape});
}

Shape ImageLayout::shape_for(const Dims& size, Index channels) const {
  Shape shape;
  if (batched_) shape.push_back(batch_);
  if (channels_first_) shape.push_back(channels);
  for (const Index extent : size) shape.push_back(extent);
  if (!channels_first_) shape.push_back(channels);
  return shape;
}

Dims ImageLayout::output_size(const Window& window) const {
  Dims size;
  for (std::size_t i = kAxes - axes_; i < kAxes; ++i) size.push_back(window.axes[i].out);
  return size;
}

void append_spatial(Dims& order, std::size_t first, std::size_t axes) {
  for (std::size_t i = 0; i < kAxes; ++i)
    order.push_back(i + axes < kAxes ? -1 : static_cast<Index>(first + i + axes - kAxes));
}

View ImageLayout::arranged(const View& view, std::size_t sets) const {
  const std::size_t first = (batched_ ? 1 : 0) + (channels_first_ ? 1 : 0);
  Dims order = {batched_ ? 0 : -1};
  // Columns have their taps before their pixels when channels come first.
  for (std::size_t set = 0; set < sets; ++set)
    append_spatial(order, first + axes_ * (channels_first_ ? sets - 1 - set : set), axes_);
  order.push_back(static_cast<Index>(channels_first_ ? first - 1 : view.rank() - 1));
  return view.permuted(order);
}

View ImageLayout::image(const View& view) const { return arranged(view, 1); }

View ImageLayout::columns(const View& view) const { return arranged(view, 2); }

const View& gradient_view(const Tensor& gradient, const Shape& shape, const View& input) {
  const View& view = matching_view(gradient, "gradOutput", input);
  if (view.shape != shape)
    fail("gradOutput has shape {} but the forward call gives {}", {view.shape, shape});
  return view;
}

Tensor result_tensor(const Tensor& out, const Shape& shape, DType dtype,
                     std::initializer_list<const Tensor*> inputs) {
  if (!out) return allocate(shape, dtype);
  refuse_while_recording("out");
  const View& view = view_of(out);
  if (view.shape != shape)
    fail("out has shape {} but the result has shape {}", {view.shape, shape});
  if (view.dtype != dtype) fail("out is {} but the result is {}", {view.dtype, dtype});
  for (const Tensor* input : inputs) {
    if (*input && overlaps(view, view_of(*input)))
      fail("out overlaps an input; pass a separate tensor");
  }
  writable_view(out, "out");
  return out;
}

void allocate_gradients(const WrtSet& wrt, std::initializer_list<Differentiable> arguments) {
  static constexpr std::array kNames = {"input",     "weight",    "bias",
                                        "depthwise", "pointwise", "kernel"};
  for (std::size_t i = 0; i < kNames.size(); ++i) {
    const auto name = static_cast<Wrt>(i);
    const auto* argument = std::ranges::find(arguments, name, &Differentiable::name);
    const bool given = argument != arguments.end() && argument->tensor;
    if (wrt.names(name) && !given)
      fail("wrt names '{}', but the call has no such tensor", {kNames[i]});
    if (given && (wrt.all() || wrt.names(name)))
      argument->gradient = allocate(argument->tensor.shape(), argument->tensor.dtype());
  }
}

WrtSet wanted(const Backward& back, std::span<const Wrt> names) {
  std::array<Wrt, 4> chosen = {};
  std::size_t count = 0;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (back.wants(i)) chosen[count++] = names[i];
  }
  return std::span<const Wrt>(chosen.data(), count);
}

}  // namespace convkit::detail
