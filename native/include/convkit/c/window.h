// The C API's convolutions and pools, and their gradients.
#pragma once

#include "convkit/c/core.h"

#ifdef __cplusplus
extern "C" {
#endif

// Convolutions and pools

typedef int32_t convkit_padding;
enum {
  /// The numbers in `pad_before` and `pad_after`.
  CONVKIT_PADDING_EXPLICIT = 0,
  CONVKIT_PADDING_SAME = 1,
  CONVKIT_PADDING_SAME_LOWER = 2,
  CONVKIT_PADDING_CAUSAL = 3
};

typedef int32_t convkit_weight_layout;
enum {
  /// TensorFlow's order when channels come last, and PyTorch's when they come first.
  CONVKIT_WEIGHTS_DEFAULT = 0,
  CONVKIT_HWIO = 1,
  CONVKIT_OIHW = 2,
  CONVKIT_OHWI = 3,
  CONVKIT_HWOI = 4,
  CONVKIT_IOHW = 5,
  CONVKIT_IHWO = 6
};

typedef int32_t convkit_activation;
enum { CONVKIT_ACTIVATION_NONE = 0, CONVKIT_RELU = 1, CONVKIT_RELU6 = 2 };

/// Each array has an entry for each spatial axis, and then zeros. The weight's rank gives the
/// number of those axes.
typedef struct convkit_conv_options {
  convkit_layout layout;
  convkit_weight_layout weight_layout;
  convkit_activation activation;
  convkit_algorithm algorithm;
  convkit_padding padding;
  int64_t pad_before[3];
  int64_t pad_after[3];
  /// The default of both is 1.
  int64_t stride[3];
  int64_t dilation[3];
  /// For transposed convolutions alone.
  int64_t output_padding[3];
  /// For plain and transposed convolutions alone. The default is 1.
  int64_t groups;
  const convkit_tensor* bias;
  convkit_tensor* out;
} convkit_conv_options;

CONVKIT_C_API convkit_status convkit_conv(convkit_context* context, const convkit_tensor* x,
                                          const convkit_tensor* weight,
                                          const convkit_conv_options* options,
                                          convkit_tensor** result);
CONVKIT_C_API convkit_status convkit_conv_transpose(convkit_context* context,
                                                    const convkit_tensor* x,
                                                    const convkit_tensor* weight,
                                                    const convkit_conv_options* options,
                                                    convkit_tensor** result);
CONVKIT_C_API convkit_status convkit_depthwise_conv(convkit_context* context,
                                                    const convkit_tensor* x,
                                                    const convkit_tensor* weight,
                                                    const convkit_conv_options* options,
                                                    convkit_tensor** result);
/// `pointwise` may be NULL.
CONVKIT_C_API convkit_status convkit_separable_conv(
    convkit_context* context, const convkit_tensor* x, const convkit_tensor* depthwise,
    const convkit_tensor* pointwise, const convkit_conv_options* options, convkit_tensor** result);

/// These make an operator with its own packed copy of the weights, for inputs of any size.
CONVKIT_C_API convkit_status convkit_prepare_conv(convkit_context* context,
                                                  const convkit_tensor* weight,
                                                  const convkit_conv_options* options,
                                                  convkit_operator** op);
CONVKIT_C_API convkit_status convkit_prepare_conv_transpose(convkit_context* context,
                                                            const convkit_tensor* weight,
                                                            const convkit_conv_options* options,
                                                            convkit_operator** op);
CONVKIT_C_API convkit_status convkit_prepare_depthwise_conv(convkit_context* context,
                                                            const convkit_tensor* weight,
                                                            const convkit_conv_options* options,
                                                            convkit_operator** op);
CONVKIT_C_API convkit_status convkit_prepare_separable_conv(convkit_context* context,
                                                            const convkit_tensor* depthwise,
                                                            const convkit_tensor* pointwise,
                                                            const convkit_conv_options* options,
                                                            convkit_operator** op);
/// Runs on the context that the operator was prepared on. One of `out` and `result` may be NULL.
CONVKIT_C_API convkit_status convkit_operator_run(const convkit_operator* op,
                                                  const convkit_tensor* x, convkit_tensor* out,
                                                  convkit_tensor** result);
CONVKIT_C_API void convkit_operator_destroy(convkit_operator* op);

/// Each array has an entry for each spatial axis, and then zeros. `window` gives the number of
/// those axes.
typedef struct convkit_pool_options {
  convkit_layout layout;
  convkit_algorithm algorithm;
  /// Other than 0, it rounds the output's size up.
  int32_t ceil_mode;
  /// For the average alone. Other than 0, it counts the padding in the divisor.
  int32_t count_padding;
  convkit_padding padding;
  int64_t pad_before[3];
  int64_t pad_after[3];
  /// Required.
  int64_t window[3];
  /// The default is the window.
  int64_t stride[3];
  /// The default is 1.
  int64_t dilation[3];
  /// For the Lp pool alone. The default is 2.
  double p;
  convkit_tensor* out;
} convkit_pool_options;

CONVKIT_C_API convkit_status convkit_max_pool(convkit_context* context, const convkit_tensor* x,
                                              const convkit_pool_options* options,
                                              convkit_tensor** result);
CONVKIT_C_API convkit_status convkit_avg_pool(convkit_context* context, const convkit_tensor* x,
                                              const convkit_pool_options* options,
                                              convkit_tensor** result);
CONVKIT_C_API convkit_status convkit_lp_pool(convkit_context* context, const convkit_tensor* x,
                                             const convkit_pool_options* options,
                                             convkit_tensor** result);

// Gradients
//
// Each call takes the options of its forward call, without `activation` and `out`.

/// The places for the gradients to compute. Each that is not NULL receives a new tensor.
typedef struct convkit_gradients {
  convkit_tensor** input;
  /// For a separable convolution, that of the depthwise weight.
  convkit_tensor** weight;
  convkit_tensor** pointwise;
  /// It needs `bias` in the options.
  convkit_tensor** bias;
} convkit_gradients;

CONVKIT_C_API convkit_status convkit_conv_backward(convkit_context* context,
                                                   const convkit_tensor* grad_output,
                                                   const convkit_tensor* x,
                                                   const convkit_tensor* weight,
                                                   const convkit_conv_options* options,
                                                   const convkit_gradients* gradients);
CONVKIT_C_API convkit_status convkit_conv_transpose_backward(convkit_context* context,
                                                             const convkit_tensor* grad_output,
                                                             const convkit_tensor* x,
                                                             const convkit_tensor* weight,
                                                             const convkit_conv_options* options,
                                                             const convkit_gradients* gradients);
CONVKIT_C_API convkit_status convkit_depthwise_conv_backward(convkit_context* context,
                                                             const convkit_tensor* grad_output,
                                                             const convkit_tensor* x,
                                                             const convkit_tensor* weight,
                                                             const convkit_conv_options* options,
                                                             const convkit_gradients* gradients);
CONVKIT_C_API convkit_status convkit_separable_conv_backward(
    convkit_context* context, const convkit_tensor* grad_output, const convkit_tensor* x,
    const convkit_tensor* depthwise, const convkit_tensor* pointwise,
    const convkit_conv_options* options, const convkit_gradients* gradients);
CONVKIT_C_API convkit_status convkit_max_pool_backward(convkit_context* context,
                                                       const convkit_tensor* grad_output,
                                                       const convkit_tensor* x,
                                                       const convkit_pool_options* options,
                                                       convkit_tensor** result);
CONVKIT_C_API convkit_status convkit_avg_pool_backward(convkit_context* context,
                                                       const convkit_tensor* grad_output,
                                                       const convkit_tensor* x,
                                                       const convkit_pool_options* options,
                                                       convkit_tensor** result);
CONVKIT_C_API convkit_status convkit_lp_pool_backward(convkit_context* context,
                                                      const convkit_tensor* grad_output,
                                                      const convkit_tensor* x,
                                                      const convkit_pool_options* options,
                                                      convkit_tensor** result);

#ifdef __cplusplus
}
#endif
