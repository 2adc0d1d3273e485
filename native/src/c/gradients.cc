// The gradients of convolutions and pools in the C API.
#include <vector>

#include "window_options.h"

using namespace convkit;
using namespace convkit::c;

namespace {

/// `backward` takes the options, and gives the gradients in the order of `convkit_gradients`.
template <class Options, class Backward>
convkit_status differentiate(const char* name, const convkit_tensor* weight,
                             const convkit_conv_options* options,
                             const convkit_gradients* gradients, Wrt weight_name,
                             const Backward& backward) {
  return guard(name, [&] {
    const std::array places = {required(gradients, "gradients").input, gradients->weight,
                               gradients->pointwise, gradients->bias};
    const std::array names = {Wrt::input, weight_name, Wrt::pointwise, Wrt::bias};
    std::vector<Wrt> wanted;
    for (size_t i = 0; i < places.size(); ++i) {
      if (places[i] == nullptr) continue;
      *places[i] = nullptr;
      wanted.push_back(names[i]);
    }
    if (wanted.empty()) misuse("gradients has no place for any");
    auto chosen = conv_options<Options>(or_defaults(options), tensor_of(weight, "weight"));
    chosen.wrt = std::span<const Wrt>(wanted);
    const std::array<Tensor, 4> results = backward(chosen);
    std::array<std::unique_ptr<convkit_tensor>, 4> made;
    for (size_t i = 0; i < places.size(); ++i)
      made[i] = std::make_unique<convkit_tensor>(convkit_tensor{results[i]});
    for (size_t i = 0; i < places.size(); ++i) {
      if (places[i] != nullptr) *places[i] = made[i].release();
    }
  });
}

template <class Options>
convkit_status of_conv(const char* name,
                       ConvGradients (*function)(const Tensor&, const Tensor&, const Tensor&,
                                                 const Options&, Context&),
                       convkit_context* context, const convkit_tensor* grad_output,
                       const convkit_tensor* x, const convkit_tensor* weight,
                       const convkit_conv_options* options, const convkit_gradients* gradients) {
  return differentiate<Options>(
      name, weight, options, gradients, Wrt::weight, [&](const Options& chosen) {
        const ConvGradients all = function(tensor_of(grad_output, "grad_output"), tensor_of(x, "x"),
                                           weight->tensor, chosen, context_of(context));
        return std::array{all.input, all.weight, Tensor(), all.bias};
      });
}

template <class Options>
convkit_status of_pool(const char* name,
                       Tensor (*function)(const Tensor&, const Tensor&, const Options&, Context&),
                       convkit_context* context, const convkit_tensor* grad_output,
                       const convkit_tensor* x, const convkit_pool_options* options,
                       convkit_tensor** result) {
  return compute(name, nullptr, result, [&] {
    return function(tensor_of(grad_output, "grad_output"), tensor_of(x, "x"),
                    pool_options<Options>(or_defaults(options)), context_of(context));
  });
}

}  // namespace

convkit_status convkit_conv_backward(convkit_context* context, const convkit_tensor* grad_output,
                                     const convkit_tensor* x, const convkit_tensor* weight,
                                     const convkit_conv_options* options,
                                     const convkit_gradients* gradients) {
  return of_conv(__func__, conv_backward, context, grad_output, x, weight, options, gradients);
}

convkit_status convkit_conv_transpose_backward(convkit_context* context,
                                               const convkit_tensor* grad_output,
                                               const convkit_tensor* x,
                                               const convkit_tensor* weight,
                                               const convkit_conv_options* options,
                                               const convkit_gradients* gradients) {
  return of_conv(__func__, conv_transpose_backward, context, grad_output, x, weight, options,
                 gradients);
}

convkit_status convkit_depthwise_conv_backward(convkit_context* context,
                                               const convkit_tensor* grad_output,
                                               const convkit_tensor* x,
                                               const convkit_tensor* weight,
                                               const convkit_conv_options* options,
                                               const convkit_gradients* gradients) {
  return of_conv(__func__, depthwise_conv_backward, context, grad_output, x, weight, options,
                 gradients);
}

convkit_status convkit_separable_conv_backward(
    convkit_context* context, const convkit_tensor* grad_output, const convkit_tensor* x,
    const convkit_tensor* depthwise, const convkit_tensor* pointwise,
    const convkit_conv_options* options, const convkit_gradients* gradients) {
  return differentiate<SeparableConvBackwardOptions>(
      __func__, depthwise, options, gradients, Wrt::depthwise, [&](const auto& chosen) {
        const SeparableConvGradients all = separable_conv_backward(
            tensor_of(grad_output, "grad_output"), tensor_of(x, "x"), depthwise->tensor,
            optional_tensor(pointwise), chosen, context_of(context));
        return std::array{all.input, all.depthwise, all.pointwise, all.bias};
      });
}

convkit_status convkit_max_pool_backward(convkit_context* context,
                                         const convkit_tensor* grad_output, const convkit_tensor* x,
                                         const convkit_pool_options* options,
                                         convkit_tensor** result) {
  return of_pool(__func__, max_pool_backward, context, grad_output, x, options, result);
}

convkit_status convkit_avg_pool_backward(convkit_context* context,
                                         const convkit_tensor* grad_output, const convkit_tensor* x,
                                         const convkit_pool_options* options,
                                         convkit_tensor** result) {
  return of_pool(__func__, avg_pool_backward, context, grad_output, x, options, result);
}

convkit_status convkit_lp_pool_backward(convkit_context* context, const convkit_tensor* grad_output,
                                        const convkit_tensor* x,
                                        const convkit_pool_options* options,
                                        convkit_tensor** result) {
  return of_pool(__func__, lp_pool_backward, context, grad_output, x, options, result);
}
