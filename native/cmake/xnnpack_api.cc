// Compiles and links only against the XNNPACK API that CONVKIT_XNNPACK_API names. It is never run.
// Each call is to a function whose arguments differ between releases.
#include <xnnpack.h>

int main() {
  xnn_operator_t op = nullptr;
  pthreadpool_t pool = pthreadpool_create(1);
#if CONVKIT_XNNPACK_API == 2026
  xnn_create_convolution2d_nhwc_f32(0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, nullptr, nullptr,
                                    0, 1, XNN_FLAG_YIELD_WORKERS, nullptr, &op);
  xnn_reshape_convolution2d_nhwc_f32(op, 1, 1, 1, nullptr, nullptr, nullptr, pool);
  xnn_reshape_max_pooling2d_nhwc_f32(op, 1, 1, 1, 1, 1, 1, nullptr, nullptr, pool);
  xnn_reshape_average_pooling2d_nhwc_f32(op, 1, 1, 1, 1, 1, 1, nullptr, nullptr, pool);
#elif CONVKIT_XNNPACK_API == 2024
  xnn_create_convolution2d_nhwc_f32(0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, nullptr, nullptr,
                                    0, 1, XNN_FLAG_YIELD_WORKERS, nullptr, nullptr, &op);
  xnn_reshape_convolution2d_nhwc_f32(op, 1, 1, 1, nullptr, nullptr, nullptr, nullptr, pool);
  xnn_reshape_max_pooling2d_nhwc_f32(op, 1, 1, 1, 1, 1, 1, nullptr, nullptr, pool);
  xnn_reshape_average_pooling2d_nhwc_f32(op, 1, 1, 1, 1, 1, 1, nullptr, nullptr, nullptr, nullptr,
                                         pool);
#else
  xnn_create_convolution2d_nhwc_f32(0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, nullptr, nullptr,
                                    0, 1, XNN_FLAG_YIELD_WORKERS, &op);
  xnn_setup_convolution2d_nhwc_f32(op, 1, 1, 1, nullptr, nullptr, pool);
#endif
}
