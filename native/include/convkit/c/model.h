// The C API's models and streams.
#pragma once

#include "convkit/c/core.h"

#ifdef __cplusplus
extern "C" {
#endif

// Models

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
  /// `CONVKIT_ALGORITHM_AUTO`, `CONVKIT_ALGORITHM_DIRECT` or `CONVKIT_ALGORITHM_XNNPACK`.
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
/// The entries of the file's `metadata_props`, in the order of their keys. The count is 0 for NULL.
/// The texts are valid while the model is.
CONVKIT_C_API size_t convkit_model_metadata_count(const convkit_model* model);
CONVKIT_C_API convkit_status convkit_model_metadata(const convkit_model* model, size_t index,
                                                    const char** key, const char** value);
CONVKIT_C_API void convkit_model_destroy(convkit_model* model);

typedef struct convkit_patch_options {
  /// An entry for each spatial axis, and then zeros. The default is the size that the model
  /// declares.
  int64_t size[3];
  /// The share of a patch that the next one repeats. The default is 0.25, and a negative number is
  /// none.
  double overlap;
  /// Other than 0, all of a patch counts alike, and not its centre most.
  int32_t constant_blend;
  /// Other than 0, it gives the index of the largest channel in place of the channels.
  int32_t argmax;
  /// Other than 0, the model has its channels last.
  int32_t channels_last;
  /// Its `max_memory` must be 0.
  convkit_run_options run;
} convkit_patch_options;

/// Runs on overlapping patches and blends the results. The lists are as for `convkit_model_run`.
CONVKIT_C_API convkit_status convkit_model_run_patches(
    const convkit_model* model, convkit_tensor* const* inputs, size_t input_count,
    const convkit_patch_options* options, convkit_tensor** outputs, size_t output_count);

/// Its texts are valid while the profile is.
typedef struct convkit_layer_profile {
  const char* name;
  /// Its operators, as in "Conv+Relu".
  const char* op;
  convkit_algorithm algorithm;
  /// The type that it computes in, and the shape of its result.
  convkit_dtype dtype;
  int32_t rank;
  int64_t shape[CONVKIT_MAX_RANK];
  double ms;
  double flops;
} convkit_layer_profile;

/// Runs once, and times each layer. The first run at a size also packs weights, so time a later
/// one.
CONVKIT_C_API convkit_status convkit_model_profile(const convkit_model* model,
                                                   convkit_tensor* const* inputs,
                                                   size_t input_count, convkit_profile** profile);
/// The count is 0 for NULL.
CONVKIT_C_API size_t convkit_profile_layer_count(const convkit_profile* profile);
CONVKIT_C_API convkit_status convkit_profile_describe_layer(const convkit_profile* profile,
                                                            size_t index,
                                                            convkit_layer_profile* layer);
CONVKIT_C_API void convkit_profile_destroy(convkit_profile* profile);

// Streams

typedef struct convkit_stream_options {
  /// The default is the context that the model was loaded on.
  convkit_context* context;
  /// The length of all the pieces together, where it is known.
  int64_t length;
  /// The most bytes of working memory.
  int64_t max_memory;
  /// Prepares for pieces of every length up to this, so that no push allocates, takes a lock or
  /// enters the kernel, the first included. The stream then runs on its caller's thread alone.
  int64_t max_block;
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
/// The same on the host's own row-major arrays, in the model's types and sizes. The inputs have
/// `length` elements along the axis, and the outputs have room for `capacity`.
CONVKIT_C_API convkit_status convkit_stream_push_arrays(convkit_stream* stream,
                                                        const void* const* inputs,
                                                        size_t input_count, int64_t length,
                                                        void* const* outputs, size_t output_count,
                                                        int64_t capacity, int64_t* filled);
/// Ends the input. `outputs` receives the rest of each output.
CONVKIT_C_API convkit_status convkit_stream_flush(convkit_stream* stream, convkit_tensor** outputs,
                                                  size_t output_count);
CONVKIT_C_API convkit_status convkit_stream_reset(convkit_stream* stream);
/// How far the outputs lag behind the inputs at most, in elements along the axis.
CONVKIT_C_API convkit_status convkit_stream_delay(const convkit_stream* stream, int64_t* delay);
CONVKIT_C_API void convkit_stream_destroy(convkit_stream* stream);

#ifdef __cplusplus
}
#endif
