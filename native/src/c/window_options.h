// Turns the C options of convolutions and pools into those of a C++ call or of its gradient.
#pragma once

#include <algorithm>
#include <array>

#include "call.h"
#include "convkit/conv.h"
#include "convkit/pool.h"

namespace convkit::c {

inline constexpr size_t kMostAxes = 3;
using Entries = std::span<const int64_t, kMostAxes>;

inline bool any_set(std::span<const int64_t> entries) {
  return std::ranges::any_of(entries, [](int64_t entry) { return entry != 0; });
}

/// The entries of the spatial axes, with those of `defaults` in place of zeros.
inline Dims per_axis(Entries entries, Dims defaults, const char* name) {
  if (any_set(entries.subspan(defaults.size()))) {
    misuse(std::string(name) + " has an entry beyond the " + std::to_string(defaults.size()) +
           " spatial axes");
  }
  for (size_t i = 0; i < defaults.size(); ++i) {
    if (entries[i] != 0) defaults[i] = entries[i];
  }
  return defaults;
}

inline Dims repeated(size_t axes, int64_t value) {
  Dims dims;
  while (dims.size() < axes) dims.push_back(value);
  return dims;
}

/// Sets the options that convolutions and pools share.
template <class Options, class Given>
Options window_options(const Given& given, const Dims& default_stride) {
  const size_t axes = default_stride.size();
  Options options;
  options.layout = layout_of(given.layout);
  options.algorithm = algorithm_of(given.algorithm);
  if constexpr (requires { options.out; }) {
    options.out = optional_tensor(given.out);
  } else {
    refuse_if(given.out != nullptr, "out");
  }
  options.stride = per_axis(given.stride, default_stride, "stride");
  options.dilation = per_axis(given.dilation, repeated(axes, 1), "dilation");
  options.padding = enum_of(given.padding, Padding::causal, "padding");
  if (!any_set(given.pad_before) && !any_set(given.pad_after)) return options;
  if (given.padding != CONVKIT_PADDING_EXPLICIT)
    misuse("padding names a rule, so pad_before and pad_after must be 0");
  const Dims before = per_axis(given.pad_before, repeated(axes, 0), "pad_before");
  const Dims after = per_axis(given.pad_after, repeated(axes, 0), "pad_after");
  std::array<PaddingSpec::Pair, kMostAxes> pairs = {};
  for (size_t i = 0; i < axes; ++i) pairs[i] = {before[i], after[i]};
  options.padding = std::span<const PaddingSpec::Pair>(pairs.data(), axes);
  return options;
}

template <class Options>
Options conv_options(const convkit_conv_options& given, const Tensor& weight) {
  // The C++ call refuses a weight of another rank.
  const size_t axes = std::clamp<size_t>(weight.shape().size(), 3, 2 + kMostAxes) - 2;
  auto options = window_options<Options>(given, repeated(axes, 1));
  options.bias = optional_tensor(given.bias);
  options.weight_layout = enum_of(given.weight_layout, WeightLayout::ihwo, "weight_layout");
  if constexpr (requires { options.activation; }) {
    options.activation = enum_of(given.activation, Activation::relu6, "activation");
  } else {
    refuse_if(given.activation != 0, "activation");
  }
  if constexpr (requires { options.groups; }) {
    if (given.groups != 0) options.groups = given.groups;
  } else {
    refuse_if(given.groups != 0, "groups");
  }
  if constexpr (requires { options.output_padding; }) {
    if (any_set(given.output_padding))
      options.output_padding = per_axis(given.output_padding, repeated(axes, 0), "output_padding");
  } else {
    refuse_if(any_set(given.output_padding), "output_padding");
  }
  return options;
}

template <class Options>
Options pool_options(const convkit_pool_options& given) {
  size_t axes = kMostAxes;
  while (axes > 0 && given.window[axes - 1] == 0) --axes;
  if (axes == 0) misuse("window is required");
  const Dims window = Entries(given.window).first(axes);
  auto options = window_options<Options>(given, window);
  options.window = window;
  options.ceil_mode = given.ceil_mode != 0;
  if constexpr (requires { options.count_padding; }) {
    options.count_padding = given.count_padding != 0;
  } else {
    refuse_if(given.count_padding != 0, "count_padding");
  }
  if constexpr (requires { options.p; }) {
    if (given.p != 0) options.p = given.p;
  } else {
    refuse_if(given.p != 0, "p");
  }
  return options;
}

}  // namespace convkit::c
