// Convolutions and pools in the C API.
#include "window_options.h"

using namespace convkit;
using namespace convkit::c;

struct convkit_operator {
  convkit_context context;
  Operator op;
};

namespace {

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
    return function(tensor_of(x, "x"), pool_options<Options>(given), context_of(context));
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
