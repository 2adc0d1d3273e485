// The C API's errors, contexts and tensors. Include convkit/c_api.h, which has the rules.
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
typedef struct convkit_profile convkit_profile;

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

typedef int32_t convkit_algorithm;
enum {
  CONVKIT_ALGORITHM_AUTO = 0,
  CONVKIT_ALGORITHM_DIRECT = 1,
  CONVKIT_ALGORITHM_WINOGRAD = 2,
  CONVKIT_ALGORITHM_XNNPACK = 3,
  CONVKIT_ALGORITHM_FFT = 4
};

typedef int32_t convkit_layout;
enum { CONVKIT_CHANNELS_LAST = 0, CONVKIT_CHANNELS_FIRST = 1 };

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

#ifdef __cplusplus
}
#endif
