// Operators that change the size of 1, 2 or 3 spatial axes. The batch axis may be left out.
#pragma once

#include "convkit/context.h"
#include "convkit/options.h"
#include "convkit/tensor.h"

namespace convkit {

/// Padding `1 2 3` by two in front gives `value` twice with `constant`, `3 2` with `reflect`, `1 1`
/// with `replicate` and `2 3` with `circular`.
enum class PadMode { constant, reflect, replicate, circular };

struct PadOptions {
  Layout layout = Layout::channels_last;
  /// Required. A pair of before and after for each spatial axis, first axis first, or for each one
  /// number that pads both ends. A negative amount crops.
  PaddingSpec padding = {};
  PadMode mode = PadMode::constant;
  /// What the constant mode pads with.
  double value = 0;
};

/// `nearest` reads element `floor(i * input / output)`, and `nearest_exact` the one under the
/// centre of output `i`. `linear` is bilinear on two axes and trilinear on three, and `cubic` is
/// bicubic on two.
enum class ResizeMode { nearest, nearest_exact, linear, cubic };

struct ResizeOptions {
  Layout layout = Layout::channels_last;
  /// Required. The result's spatial size. Its length is the number of spatial axes.
  Dims size = {};
  ResizeMode mode = ResizeMode::nearest;
  /// Lines up the centres of the corner elements, not their edges. It applies to the linear and
  /// cubic modes.
  bool align_corners = false;
  /// Widens the linear or cubic filter on an axis that shrinks, so that every input counts.
  bool antialias = false;
  /// Receives the result in place of a new tensor, and has its shape and type. It may overlap the
  /// input.
  Tensor out = {};
};

/// Which part of the channel axis varies slowest: the result's channel (`crd`, PyTorch's
/// `pixel_shuffle`) or the place in the block (`dcr`, TensorFlow's `depth_to_space`).
enum class DepthToSpaceMode { crd, dcr };

struct DepthToSpaceOptions {
  Layout layout = Layout::channels_last;
  /// Required. The block's side on two spatial axes, or its size on each of 1, 2 or 3.
  PerAxis block_size = {};
  DepthToSpaceMode mode = DepthToSpaceMode::crd;
};

/// Of any type.
CONVKIT_API Tensor pad(const Tensor& x, const PadOptions& options,
                       Context& context = default_context());
/// PyTorch's `interpolate`. It takes any type but bool in every mode, and integers round to
/// nearest.
CONVKIT_API Tensor resize(const Tensor& x, const ResizeOptions& options,
                          Context& context = default_context());
/// Moves channels into blocks of space. Of any type.
CONVKIT_API Tensor depth_to_space(const Tensor& x, const DepthToSpaceOptions& options,
                                  Context& context = default_context());

}  // namespace convkit
