// convkit for C99, and for any language that can call C. docs/c.md is its manual.
//
// These rules hold throughout:
// - A function that can fail returns a status. `convkit_last_error` then gives the message.
// - A function that makes a handle stores it in its last argument, or stores NULL if it fails. Each
//   handle has a `…_destroy` function, which accepts NULL. Handles may be destroyed in any order.
// - In a struct of options, zero is the default of each field. NULL options are all defaults.
// - A NULL context is the default context.
// - Text is UTF-8. No array, text or struct is kept after a call, except a wrapped tensor's memory.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "convkit/version.h"

#if defined(_WIN32) && defined(CONVKIT_C_BUILDING)
#define CONVKIT_C_API __declspec(dllexport)
#elif defined(_WIN32)
#define CONVKIT_C_API __declspec(dllimport)
#else
#define CONVKIT_C_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct convkit_context convkit_context;
typedef struct convkit_tensor convkit_tensor;
typedef struct convkit_model convkit_model;
typedef struct convkit_stream convkit_stream;
typedef struct convkit_operator convkit_operator;

// Version and errors

typedef int32_t convkit_status;
enum {
  CONVKIT_OK = 0,
  CONVKIT_INVALID_ARGUMENT = 1,
  CONVKIT_UNSUPPORTED = 2,
  CONVKIT_OUT_OF_MEMORY = 3,
  CONVKIT_BAD_MODEL = 4,
  CONVKIT_LOAD_FAILED = 5,
  CONVKIT_ABORTED = 6,
  CONVKIT_INTERNAL = 7
};

/// The `CONVKIT_VERSION` of the library that is running.
CONVKIT_C_API int32_t convkit_version(void);

/// The message of this thread's last failed call, or "". The next failure on this thread replaces
/// it. A message of more than 4,095 bytes is cut short, and ends with "...".
CONVKIT_C_API const char* convkit_last_error(void);

// Contexts

typedef void (*convkit_task)(void* argument, int32_t index);

typedef struct convkit_context_options {
  /// 1 to 1024, the caller's included. The default is the cores that the process may use, at
  /// most 8.
  int32_t threads;
  /// Lends the host's threads, so that convkit starts none. `threads` is then required. It must
  /// call `task(argument, i)` once for each `i` below `count`, on any threads and in any order, and
  /// return when all have returned.
  void (*run_tasks)(void* user, int32_t count, convkit_task task, void* argument);
  /// Passed to `run_tasks`. It must outlive the context and all that is loaded or prepared on it.
  void* user;
} convkit_context_options;

typedef struct convkit_context_info {
  /// The instruction set, such as "avx2" or "neon".
  const char* simd;
  int32_t threads;
} convkit_context_info;

/// A context owns threads and scratch memory. Calls on one context take turns.
CONVKIT_C_API convkit_status convkit_context_create(const convkit_context_options* options,
                                                    convkit_context** context);
CONVKIT_C_API convkit_status convkit_context_describe(convkit_context* context,
                                                      convkit_context_info* info);
CONVKIT_C_API void convkit_context_destroy(convkit_context* context);

// Tensors

#define CONVKIT_MAX_RANK 8

typedef int32_t convkit_dtype;
enum {
  CONVKIT_FLOAT32 = 0,
  CONVKIT_FLOAT64 = 1,
  CONVKIT_FLOAT16 = 2,
  CONVKIT_BFLOAT16 = 3,
  CONVKIT_UINT8 = 4,
  CONVKIT_INT32 = 5,
  CONVKIT_INT64 = 6,
  CONVKIT_BOOL = 7,
  CONVKIT_INT8 = 8,
  CONVKIT_INT16 = 9,
  CONVKIT_UINT16 = 10
};

typedef struct convkit_tensor_info {
  convkit_dtype dtype;
  int32_t rank;
  int64_t shape[CONVKIT_MAX_RANK];
  /// In elements. A result need not be row-major.
  int64_t strides[CONVKIT_MAX_RANK];
  /// The number of elements.
  int64_t size;
  /// The first element. It is valid while the tensor is.
  const void* data;
} convkit_tensor_info;

/// Makes a tensor over the caller's memory, without a copy. The memory must outlive the tensor, and
/// any output that is a view of it. Strides count elements and may be negative; NULL is row-major.
CONVKIT_C_API convkit_status convkit_tensor_wrap(void* data, convkit_dtype dtype, int32_t rank,
                                                 const int64_t* shape, const int64_t* strides,
                                                 convkit_tensor** tensor);
/// The same, for a tensor that no call may write to.
CONVKIT_C_API convkit_status convkit_tensor_wrap_const(const void* data, convkit_dtype dtype,
                                                       int32_t rank, const int64_t* shape,
                                                       const int64_t* strides,
                                                       convkit_tensor** tensor);
/// Makes a row-major tensor that owns its memory.
CONVKIT_C_API convkit_status convkit_tensor_zeros(convkit_context* context, convkit_dtype dtype,
                                                  int32_t rank, const int64_t* shape,
                                                  convkit_tensor** tensor);
CONVKIT_C_API convkit_status convkit_tensor_describe(const convkit_tensor* tensor,
                                                     convkit_tensor_info* info);
/// Copies the elements to a row-major array of `dtype`, which has room for `capacity` elements.
CONVKIT_C_API convkit_status convkit_tensor_read(convkit_context* context,
                                                 const convkit_tensor* tensor, convkit_dtype dtype,
                                                 void* array, int64_t capacity);
/// Overwrites the elements from a tensor of the same shape, which may have any type.
CONVKIT_C_API convkit_status convkit_tensor_write(convkit_context* context, convkit_tensor* tensor,
                                                  const convkit_tensor* source);
CONVKIT_C_API void convkit_tensor_destroy(convkit_tensor* tensor);

// Models

typedef int32_t convkit_algorithm;
enum {
  CONVKIT_ALGORITHM_AUTO = 0,
  CONVKIT_ALGORITHM_DIRECT = 1,
  CONVKIT_ALGORITHM_WINOGRAD = 2,
  CONVKIT_ALGORITHM_XNNPACK = 3,
  CONVKIT_ALGORITHM_FFT = 4
};

/// A file of external data, under the name that the model uses for it.
typedef struct convkit_file {
  const char* name;
  const void* bytes;
  size_t size;
} convkit_file;

/// A shape in place of the one that a model declares for an input. -1 is a dynamic axis.
typedef struct convkit_input_shape {
  const char* name;
  int32_t rank;
  int64_t shape[CONVKIT_MAX_RANK];
} convkit_input_shape;

typedef struct convkit_load_options {
  /// Values of the graph, inner ones too, that become the outputs in place of the file's own.
  const char* const* outputs;
  size_t output_count;
  const convkit_input_shape* input_shapes;
  size_t input_shape_count;
  /// Files that are not given here are read from beside the model, if it comes from a path.
  const convkit_file* external_data;
  size_t external_data_count;
  /// `CONVKIT_ALGORITHM_AUTO` or `CONVKIT_ALGORITHM_DIRECT`.
  convkit_algorithm algorithm;
} convkit_load_options;

/// An input or output, as the file declares it. Its text is valid while the model is.
typedef struct convkit_value_info {
  const char* name;
  convkit_dtype dtype;
  /// -1 where the file does not give it.
  int32_t rank;
  /// -1 for a dynamic axis.
  int64_t shape[CONVKIT_MAX_RANK];
  /// A dynamic axis's name, or "?" where the file gives none. It is "" for the other axes.
  const char* axis_names[CONVKIT_MAX_RANK];
} convkit_value_info;

typedef struct convkit_run_options {
  /// The default is the context that the model was loaded on.
  convkit_context* context;
  /// The most bytes of working memory. A run that needs more goes band by band.
  int64_t max_memory;
  /// Called on the caller's thread after each layer, and ten times a second inside a long one, with
  /// the share of the layers that is done. A result other than 0 ends the run with
  /// `CONVKIT_ABORTED`.
  int32_t (*on_progress)(void* user, double done);
  void* user;
} convkit_run_options;

CONVKIT_C_API convkit_status convkit_model_load_file(convkit_context* context, const char* path,
                                                     const convkit_load_options* options,
                                                     convkit_model** model);
CONVKIT_C_API convkit_status convkit_model_load(convkit_context* context, const void* bytes,
                                                size_t size, const convkit_load_options* options,
                                                convkit_model** model);
/// The counts are 0 for NULL.
CONVKIT_C_API size_t convkit_model_input_count(const convkit_model* model);
CONVKIT_C_API size_t convkit_model_output_count(const convkit_model* model);
CONVKIT_C_API convkit_status convkit_model_describe_input(const convkit_model* model, size_t index,
                                                          convkit_value_info* info);
CONVKIT_C_API convkit_status convkit_model_describe_output(const convkit_model* model, size_t index,
                                                           convkit_value_info* info);
/// `inputs` and `outputs` have an entry for each of the model's, in its order. `outputs` receives
/// new tensors. Several threads may run one model at once.
CONVKIT_C_API convkit_status convkit_model_run(const convkit_model* model,
                                               convkit_tensor* const* inputs, size_t input_count,
                                               const convkit_run_options* options,
                                               convkit_tensor** outputs, size_t output_count);
/// Writes into the tensors of `outputs`, and drops an output whose entry is NULL. From the second
/// call at a size on, it allocates nothing unless another thread is running the model.
CONVKIT_C_API convkit_status convkit_model_run_into(
    const convkit_model* model, convkit_tensor* const* inputs, size_t input_count,
    const convkit_run_options* options, convkit_tensor* const* outputs, size_t output_count);
CONVKIT_C_API void convkit_model_destroy(convkit_model* model);

// Streams

typedef struct convkit_stream_options {
  /// The default is the context that the model was loaded on.
  convkit_context* context;
  /// The length of all the pieces together, where it is known.
  int64_t length;
  /// The most bytes of working memory.
  int64_t max_memory;
} convkit_stream_options;

/// Starts to run a model piece by piece along `axis` of its inputs. One thread may use a stream at
/// a time. Its inputs and outputs are listed as for `convkit_model_run`.
CONVKIT_C_API convkit_status convkit_stream_create(const convkit_model* model, int64_t axis,
                                                   const convkit_stream_options* options,
                                                   convkit_stream** stream);
/// `outputs` receives all of each output that is now known, which may be empty along the axis.
CONVKIT_C_API convkit_status convkit_stream_push(convkit_stream* stream,
                                                 convkit_tensor* const* inputs, size_t input_count,
                                                 convkit_tensor** outputs, size_t output_count);
/// Fills the start of each tensor of `outputs`, and stores the first one's filled length. Once the
/// stream has had a few pieces of a length, it allocates nothing.
CONVKIT_C_API convkit_status convkit_stream_push_into(convkit_stream* stream,
                                                      convkit_tensor* const* inputs,
                                                      size_t input_count,
                                                      convkit_tensor* const* outputs,
                                                      size_t output_count, int64_t* length);
/// Ends the input. `outputs` receives the rest of each output.
CONVKIT_C_API convkit_status convkit_stream_flush(convkit_stream* stream, convkit_tensor** outputs,
                                                  size_t output_count);
CONVKIT_C_API convkit_status convkit_stream_reset(convkit_stream* stream);
/// How far the outputs lag behind the inputs at most, in elements along the axis.
CONVKIT_C_API convkit_status convkit_stream_delay(const convkit_stream* stream, int64_t* delay);
CONVKIT_C_API void convkit_stream_destroy(convkit_stream* stream);

// Pixels
//
// From here on, a call writes into `out` of its options where that is given. Its `result` may then
// be NULL; otherwise it receives a new handle.

typedef int32_t convkit_layout;
enum { CONVKIT_CHANNELS_LAST = 0, CONVKIT_CHANNELS_FIRST = 1 };

typedef int32_t convkit_pixel_format;
enum {
  CONVKIT_PIXELS_DEFAULT = 0,
  CONVKIT_RGB = 1,
  CONVKIT_BGR = 2,
  CONVKIT_RGBA = 3,
  CONVKIT_BGRA = 4,
  CONVKIT_GRAY = 5
};

typedef int32_t convkit_fit;
enum { CONVKIT_FIT_STRETCH = 0, CONVKIT_FIT_CONTAIN = 1, CONVKIT_FIT_COVER = 2 };

typedef int32_t convkit_resize_mode;
enum {
  CONVKIT_RESIZE_LINEAR = 0,
  CONVKIT_RESIZE_NEAREST = 1,
  CONVKIT_RESIZE_NEAREST_EXACT = 2,
  CONVKIT_RESIZE_CUBIC = 3
};

typedef struct convkit_pixel_options {
  /// The tensor's layout.
  convkit_layout layout;
  /// The picture's channels. The default is gray, RGB or RGBA by their number, and RGBA for a new
  /// one.
  convkit_pixel_format order;
  /// The tensor's channels. The default is RGB for a new one, and otherwise goes by their number.
  convkit_pixel_format channels;
  convkit_resize_mode mode;
  /// Other than 0, it widens the filter on an axis that shrinks, so that every pixel counts.
  int32_t antialias;
  /// For `convkit_from_pixels`: how the picture meets other proportions, and the bars' pixel value.
  convkit_fit fit;
  double fill;
  /// The result's size. The default is that of `out` or `background`, or else of the input.
  int64_t height;
  int64_t width;
  /// A value is `(pixel * scale - mean) / std`, and the default scale is 1/255. A pixel is
  /// `(value * std + mean) * scale`, and the default scale is 255.
  double scale;
  /// Each list is empty, or has one number, or one for each channel of the tensor.
  const double* mean;
  size_t mean_count;
  const double* std;
  size_t std_count;
  /// For `convkit_to_pixels`: a picture over which the tensor is drawn by its alpha channel.
  const convkit_tensor* background;
  convkit_tensor* out;
} convkit_pixel_options;

/// Where `convkit_from_pixels` puts a picture. The result's point `x` is the picture's
/// `(x - left) / scale_x`, and likewise for `y`.
typedef struct convkit_placement {
  int64_t left;
  int64_t top;
  int64_t width;
  int64_t height;
  double scale_x;
  double scale_y;
} convkit_placement;

/// Makes a float32 tensor with a batch axis from a uint8 `[H, W, C]` picture with any strides.
CONVKIT_C_API convkit_status convkit_from_pixels(convkit_context* context,
                                                 const convkit_tensor* picture,
                                                 const convkit_pixel_options* options,
                                                 convkit_tensor** result);
/// Makes a uint8 `[H, W, C]` picture from a tensor of 1, 3 or 4 channels.
CONVKIT_C_API convkit_status convkit_to_pixels(convkit_context* context, const convkit_tensor* x,
                                               const convkit_pixel_options* options,
                                               convkit_tensor** result);
CONVKIT_C_API convkit_status convkit_pixel_placement(int64_t picture_height, int64_t picture_width,
                                                     int64_t height, int64_t width, convkit_fit fit,
                                                     convkit_placement* placement);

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

#ifdef __cplusplus
}
#endif
