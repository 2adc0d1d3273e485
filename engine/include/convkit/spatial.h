// Operators that change the size of 1, 2 or 3 spatial axes. The batch axis may be left out.
#pragma once

#include "convkit/context.h"
#include "convkit/options.h"
#include "convkit/tensor.h"

namespace convkit {

/// Padding `1 2 3` by two in front gives `v v`, `3 2`, `1 1` and `2 3`.
enum class PadMode { constant, reflect, replicate, circular };

struct PadOptions {
  Layout layout = Layout::channels_last;
  /// `{before, after}` for each spatial axis, first axis first. A negative amount crops.
  PaddingSpec padding = {};
  PadMode mode = PadMode::constant;
  double value = 0;
};

/// `linear` is bilinear on two axes and trilinear on three. `nearest` reads element
/// `floor(i * input / output)`, and `nearest_exact` the one under the centre of output `i`.
enum class ResizeMode { nearest, nearest_exact, linear, cubic };

struct ResizeOptions {
  Layout layout = Layout::channels_last;
  /// The result's size on each spatial axis.
  Dims size = {};
  ResizeMode mode = ResizeMode::nearest;
  /// Lines up the centres of the corner elements, not their edges. For `linear` and `cubic`.
  bool align_corners = false;
};

/// Which part of the channel axis varies slowest: the result's channel (`crd`, PyTorch's
/// `pixel_shuffle`) or the place in the block (`dcr`, TensorFlow's `depth_to_space`).
enum class DepthToSpaceMode { crd, dcr };

struct DepthToSpaceOptions {
  Layout layout = Layout::channels_last;
  /// One number for two spatial axes, or one for each spatial axis.
  PerAxis block_size = {};
  DepthToSpaceMode mode = DepthToSpaceMode::crd;
};

/// Of any type.
CONVKIT_API Tensor pad(const Tensor& x, const PadOptions& options,
                       Context& context = default_context());
/// PyTorch's `interpolate`. The nearest modes take any type.
CONVKIT_API Tensor resize(const Tensor& x, const ResizeOptions& options,
                          Context& context = default_context());
/// Moves channels into blocks of space. Of any type.
CONVKIT_API Tensor depth_to_space(const Tensor& x, const DepthToSpaceOptions& options,
                                  Context& context = default_context());

}  // namespace convkit
