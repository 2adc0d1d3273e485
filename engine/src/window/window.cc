#include "window/window.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"

namespace convkit {

PaddingSpec::PaddingSpec(std::span<const Pair> pairs) {
  Dims before;
  Dims after;
  for (const Pair& pair : pairs) {
    before.push_back(pair.before);
    after.push_back(pair.after);
  }
  before_ = before;
  after_ = after;
}

namespace detail {
namespace {

void check_range(const char* name, const Dims& values, Index least) {
  for (const Index value : values) {
    if (value < least) fail("{} must be at least {}, got {}", {name, least, value});
    if (value > kMaxExtent) fail("{} must be at most {}, got {}", {name, kMaxExtent, value});
  }
}

void check_per_axis(const char* name, const PerAxis& option, std::size_t axes, Index least) {
  const Dims& values = option.values();
  if (!option.uniform() && !values.empty() && values.size() != axes) {
    fail(
        "{} has {} entries but there are {} spatial axes; give one number, or one entry for each "
        "axis",
        {name, values.size(), axes});
  }
  check_range(name, values, least);
}

Index on_axis(const PerAxis& option, std::size_t axis, Index fallback) {
  return option.values().empty() ? fallback : option.values()[option.uniform() ? 0 : axis];
}

bool is_same(Padding rule) { return rule == Padding::same || rule == Padding::same_lower; }

/// Sets the padding that a named rule means for an input of `size`.
void apply_rule(Axis& axis, Padding rule, Index size) {
  if (rule == Padding::causal) axis.before = axis.span() - 1;
  if (is_same(rule)) {
    const Index covered = (ceil_div(size, axis.stride) - 1) * axis.stride + axis.span();
    const Index total = std::max<Index>(covered - size, 0);
    axis.before = rule == Padding::same ? total / 2 : total - total / 2;
    axis.after = total - axis.before;
  }
}

Index forward_size(const Axis& axis, Index size, bool ceil_mode) {
  const Index room = size + axis.before + axis.after - axis.span();
  const Index whole = floor_div(room, axis.stride) + 1;
  const bool partial =
      ceil_mode && room % axis.stride != 0 && whole * axis.stride - axis.before < size;
  return whole + (partial ? 1 : 0);
}

void check_transposed(const WindowSpec& spec) {
  const std::size_t axes = spec.kernel.size();
  const Padding rule = spec.padding.rule();
  check_per_axis("outputPadding", spec.output_padding, axes, 0);
  check_per_axis("outputSize", spec.output_size, axes, 1);
  if (rule == Padding::causal && spec.output_size.empty()) {
    fail(
        "padding 'causal' needs outputSize, since the adjoint of a causal convolution reads the "
        "future; for a vocoder pass padding: [[0, k - stride]]");
  }
  if (!spec.output_padding.values().empty() &&
      (rule != Padding::valid || !spec.output_size.empty())) {
    fail(
        "outputPadding cannot go with outputSize, or with padding 'same', 'sameLower' or 'causal'");
  }
  for (std::size_t i = 0; i < axes; ++i) {
    const Index extra = on_axis(spec.output_padding, i, 0);
    const Index stride = on_axis(spec.stride, i, 1);
    const Index dilation = on_axis(spec.dilation, i, 1);
    if (extra >= std::max(stride, dilation)) {
      fail(
          "outputPadding ({}) must be below the stride ({}) or the dilation ({}) on spatial axis "
          "{}",
          {extra, stride, dilation, i});
    }
  }
}

void resolve_transposed(const WindowSpec& spec, std::size_t i, Axis& axis) {
  if (spec.output_size.empty() && !is_same(spec.padding.rule())) {
    axis.out = (axis.in - 1) * axis.stride + axis.span() - axis.before - axis.after +
               on_axis(spec.output_padding, i, 0);
    return;
  }
  axis.out = spec.output_size.empty() ? axis.in * axis.stride : spec.output_size[i];
  apply_rule(axis, spec.padding.rule(), axis.out);
  if (const Index size = forward_size(axis, axis.out, false); size != axis.in) {
    fail(
        "outputSize {} does not fit the input: on spatial axis {} a convolution of that size gives "
        "{}, not {}",
        {spec.output_size, i, std::max<Index>(size, 0), axis.in});
  }
}

}  // namespace

Window Window::adjoint() const {
  Window window = {axes, !transposed};
  for (Axis& axis : window.axes) std::swap(axis.in, axis.out);
  return window;
}

void WindowSpec::check() const {
  const std::size_t axes = kernel.size();
  if (axes == 0) fail("window is required: one size for each of 1, 2 or 3 spatial axes");
  if (axes > kAxes)
    fail("window {} has {} spatial axes, but at most 3 are supported", {kernel, axes});
  check_range("window", kernel, 1);
  check_per_axis("stride", stride, axes, 1);
  check_per_axis("dilation", dilation, axes, 1);
  check_per_axis("padding", padding.before(), axes, 0);
  check_per_axis("padding", padding.after(), axes, 0);
  if (transposed) check_transposed(*this);
}

Window WindowSpec::resolve(const Dims& size) const {
  check();
  check_range("each spatial size", size, 1);
  Window window = {.transposed = transposed};
  for (std::size_t i = 0; i < kernel.size(); ++i) {
    Axis& axis = window.axes[kAxes - kernel.size() + i];
    axis = {.in = size[i],
            .kernel = kernel[i],
            .stride = on_axis(stride, i, 1),
            .dilation = on_axis(dilation, i, 1),
            .before = on_axis(padding.before(), i, 0),
            .after = on_axis(padding.after(), i, 0)};
    if (axis.span() > Index{1} << 60)
      fail("a window of {} with dilation {} is too wide", {axis.kernel, axis.dilation});
    if (transposed) {
      resolve_transposed(*this, i, axis);
    } else {
      apply_rule(axis, padding.rule(), axis.in);
      axis.out = forward_size(axis, axis.in, ceil_mode && !is_same(padding.rule()));
    }
    if (axis.out < 1) {
      fail(
          "the output would be empty on spatial axis {}: the input has size {}, the window spans "
          "{} and the padding is [{}, {}]",
          {i, axis.in, axis.span(), axis.before, axis.after});
    }
    if (axis.out > kMaxExtent) {
      fail(ErrorCode::out_of_memory,
           "the output would have size {} on spatial axis {}; the limit is {}",
           {axis.out, i, kMaxExtent});
    }
  }
  return window;
}

}  // namespace detail
}  // namespace convkit
