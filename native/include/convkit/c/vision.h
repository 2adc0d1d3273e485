// The C API's pixels and detection.
#pragma once

#include "convkit/c/core.h"

#ifdef __cplusplus
extern "C" {
#endif

// Pixels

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

/// A rectangle in a picture, whose top left pixel covers 0 to 1. It may reach beyond the picture.
typedef struct convkit_crop {
  double center_x;
  double center_y;
  double height;
  double width;
  /// In radians, clockwise as the picture is seen.
  double angle;
} convkit_crop;

typedef int32_t convkit_yuv_matrix;
enum { CONVKIT_BT709 = 0, CONVKIT_BT601 = 1, CONVKIT_BT2020 = 2 };

/// Its planes are uint8 with any strides. The chroma has half the height and width, rounded up.
typedef struct convkit_yuv_frame {
  /// `[H, W]`.
  const convkit_tensor* y;
  /// For I420 these are `[h, w]`. For NV12, `u` is `[h, w, 2]` and `v` is NULL.
  const convkit_tensor* u;
  const convkit_tensor* v;
  convkit_yuv_matrix matrix;
  /// Other than 0, luma runs from 0 to 255, and not from 16 to 235.
  int32_t full_range;
} convkit_yuv_frame;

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
  /// For `convkit_from_pixels` and `convkit_from_yuv`: the part to read. `fill` lies around the
  /// picture.
  const convkit_crop* crop;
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
CONVKIT_C_API convkit_status convkit_from_yuv(convkit_context* context,
                                              const convkit_yuv_frame* frame,
                                              const convkit_pixel_options* options,
                                              convkit_tensor** result);
/// Makes a uint8 `[H, W, C]` picture from a tensor of 1, 3 or 4 channels.
CONVKIT_C_API convkit_status convkit_to_pixels(convkit_context* context, const convkit_tensor* x,
                                               const convkit_pixel_options* options,
                                               convkit_tensor** result);
CONVKIT_C_API convkit_status convkit_pixel_placement(int64_t picture_height, int64_t picture_width,
                                                     int64_t height, int64_t width, convkit_fit fit,
                                                     convkit_placement* placement);

/// Stores six numbers `m`. The point `(x, y)` of the result of that size is
/// `(m[0] * x + m[2] * y + m[4], m[1] * x + m[3] * y + m[5])` in the picture.
CONVKIT_C_API convkit_status convkit_crop_transform(const convkit_crop* crop, int64_t height,
                                                    int64_t width, convkit_fit fit, double* m);

// Detection

typedef struct convkit_suppression_options {
  /// A box is dropped if its intersection over union with a better one is above this. The default
  /// is 0.5, and a negative number stands for 0.
  double iou_threshold;
  /// If it is given, only boxes that score above it are considered.
  const double* score_threshold;
  /// For each class of each image. By default there is no limit.
  int64_t max_boxes;
  /// Other than 0, each box is a centre and a size, and not two corners.
  int32_t centered;
} convkit_suppression_options;

/// For `boxes` of `[B, 4]` and `scores` of `[B]`, it gives the int64 indices of the boxes kept, the
/// best first. For `[N, B, 4]` and `[N, classes, B]`, it gives rows of image, class and box.
CONVKIT_C_API convkit_status convkit_non_max_suppression(convkit_context* context,
                                                         const convkit_tensor* boxes,
                                                         const convkit_tensor* scores,
                                                         const convkit_suppression_options* options,
                                                         convkit_tensor** result);

#ifdef __cplusplus
}
#endif
