// Convolutions and pools in the C API.
#include <algorithm>
#include <array>

#include "call.h"
#include "convkit/conv.h"
#include "convkit/pool.h"

using namespace convkit;
using namespace convkit::c;

struct convkit_operator {
  convkit_context context;
  Operator op;
};

namespace {

constexpr size_t kMostAxes = 3;
using Entries = std::span<const int64_t, kMostAxes>;

bool any_set(std::span<const int64_t> entries) {
  return std::ranges::any_of(entries, [](int64_t entry) { return entry != 0; });
}

/// The entries of the spatial axes, with those of `defaults` in place of zeros.
Dims per_axis(Entries entries, Dims defaults, const char* name) {
  if (any_set(entries.subspan(defaults.size()))) {
    misuse(std::string(name) + " has an entry beyond the " + std::to_string(defaults.size()) +
           " spatial axes");
  }
  for (size_t i = 0; i < defaults.size(); ++i) {
    if (entries[i] != 0) defaults[i] = entries[i];
  }
  return defaults;
}

Dims repeated(size_t axes, int64_t value) {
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
  options.out = optional_tensor(given.out);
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
  options.activation = enum_of(given.activation, Activation::relu6, "activation");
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
using Convolve = Tensor(const Tensor&, const Tensor&, const Options&, Context&);

template <class Options>
convkit_status convolve(const char* name, Convolve<Options>* function, convkit_context* context,
                        const convkit_tensor* x, const convkit_tensor* weight,
                        const convkit_conv_options& given, convkit_tensor** result) {
  return compute(name, given.out, result, [&] {
    const Tensor& w = tensor_of(weight, "weight");
    return function(tensor_of(x, "x"), w, conv_options<Options>(given, w), context_of(context));
  });
}

template <class Options>
convkit_status prepare(const char* name,
                       Operator (*function)(const Tensor&, const Options&, Context&),
                       convkit_context* context, const convkit_tensor* weight,
                       const convkit_conv_options& given, convkit_operator** op) {
  return create(name, op, [&] {
    const Tensor& w = tensor_of(weight, "weight");
    return convkit_operator{copy_of(context),
                            function(w, conv_options<Options>(given, w), context_of(context))};
  });
}

template <class Options>
convkit_status pool(const char* name, Tensor (*function)(const Tensor&, const Options&, Context&),
                    convkit_context* context, const convkit_tensor* x,
                    const convkit_pool_options& given, convkit_tensor** result) {
  return compute(name, given.out, result, [&] {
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
    return function(tensor_of(x, "x"), options, context_of(context));
  });
}

}  // namespace

convkit_status convkit_conv(convkit_context* context, const convkit_tensor* x,
                            const convkit_tensor* weight, const convkit_conv_options* options,
                            convkit_tensor** result) {
  return convolve(__func__, conv, context, x, weight, or_defaults(options), result);
}

convkit_status convkit_conv_transpose(convkit_context* context, const convkit_tensor* x,
                                      const convkit_tensor* weight,
                                      const convkit_conv_options* options,
                                      convkit_tensor** result) {
  return convolve(__func__, conv_transpose, context, x, weight, or_defaults(options), result);
}

convkit_status convkit_depthwise_conv(convkit_context* context, const convkit_tensor* x,
                                      const convkit_tensor* weight,
                                      const convkit_conv_options* options,
                                      convkit_tensor** result) {
  return convolve(__func__, depthwise_conv, context, x, weight, or_defaults(options), result);
}

convkit_status convkit_separable_conv(convkit_context* context, const convkit_tensor* x,
                                      const convkit_tensor* depthwise,
                                      const convkit_tensor* pointwise,
                                      const convkit_conv_options* options,
                                      convkit_tensor** result) {
  const convkit_conv_options given = or_defaults(options);
  return compute(__func__, given.out, result, [&] {
    const Tensor& w = tensor_of(depthwise, "depthwise");
    return separable_conv(tensor_of(x, "x"), w, optional_tensor(pointwise),
                          conv_options<SeparableConvOptions>(given, w), context_of(context));
  });
}

convkit_status convkit_prepare_conv(convkit_context* context, const convkit_tensor* weight,
                                    const convkit_conv_options* options, convkit_operator** op) {
  return prepare(__func__, prepare_conv, context, weight, or_defaults(options), op);
}

convkit_status convkit_prepare_conv_transpose(convkit_context* context,
                                              const convkit_tensor* weight,
                                              const convkit_conv_options* options,
                                              convkit_operator** op) {
  return prepare(__func__, prepare_conv_transpose, context, weight, or_defaults(options), op);
}

convkit_status convkit_prepare_depthwise_conv(convkit_context* context,
                                              const convkit_tensor* weight,
                                              const convkit_conv_options* options,
                                              convkit_operator** op) {
  return prepare(__func__, prepare_depthwise_conv, context, weight, or_defaults(options), op);
}

convkit_status convkit_prepare_separable_conv(convkit_context* context,
                                              const convkit_tensor* depthwise,
                                              const convkit_tensor* pointwise,
                                              const convkit_conv_options* options,
                                              convkit_operator** op) {
  return create(__func__, op, [&] {
    const Tensor& w = tensor_of(depthwise, "depthwise");
    const auto chosen = conv_options<SeparableConvOptions>(or_defaults(options), w);
    return convkit_operator{copy_of(context), prepare_separable_conv(w, optional_tensor(pointwise),
                                                                     chosen, context_of(context))};
  });
}

convkit_status convkit_operator_run(const convkit_operator* op, const convkit_tensor* x,
                                    convkit_tensor* out, convkit_tensor** result) {
  return compute(__func__, out, result, [&] {
    return required(op, "op").op.run(tensor_of(x, "x"), optional_tensor(out));
  });
}

void convkit_operator_destroy(convkit_operator* op) { delete op; }

convkit_status convkit_max_pool(convkit_context* context, const convkit_tensor* x,
                                const convkit_pool_options* options, convkit_tensor** result) {
  return pool(__func__, max_pool, context, x, or_defaults(options), result);
}

convkit_status convkit_avg_pool(convkit_context* context, const convkit_tensor* x,
                                const convkit_pool_options* options, convkit_tensor** result) {
  return pool(__func__, avg_pool, context, x, or_defaults(options), result);
}

convkit_status convkit_lp_pool(convkit_context* context, const convkit_tensor* x,
                               const convkit_pool_options* options, convkit_tensor** result) {
  return pool(__func__, lp_pool, context, x, or_defaults(options), result);
}
