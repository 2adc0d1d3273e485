// The other operators that slide a window over 1, 2 or 3 spatial axes, and their gradients.
#pragma once

#include "convkit/context.h"
#include "convkit/options.h"
#include "convkit/tensor.h"

namespace convkit {

struct UpsampleOptions {
  Layout layout = Layout::channels_last;
  /// Required. A whole factor for each spatial axis. Its length is the number of those axes.
  Dims scale = {};
  /// A tensor or view of the result's shape and type, which the call writes into and returns. It
  /// may not overlap an input.
  Tensor out = {};
};

struct DilateOptions {
  Layout layout = Layout::channels_last;
  /// The step between windows: one number, or one for each spatial axis. Default 1.
  PerAxis stride = {};
  /// A rule, one number, a number for each spatial axis, or a pair of before and after for each.
  /// The default, `valid`, is no padding. `same` and `same_lower` give `ceil(size / stride)`
  /// outputs, and put the odd element after and before the input. `causal` puts all the padding
  /// before it.
  PaddingSpec padding = {};
  /// The step between a window's taps: one number, or one for each spatial axis. Default 1.
  PerAxis dilation = {};
  Tensor out = {};
};

struct UnfoldOptions {
  Layout layout = Layout::channels_last;
  /// Required. The window's size on each spatial axis. Its length is the number of those axes.
  Dims window = {};
  PerAxis stride = {};
  PaddingSpec padding = {};
  PerAxis dilation = {};
  Tensor out = {};
};

struct FoldOptions {
  Layout layout = Layout::channels_last;
  /// Required. The result's spatial size. Its length is the number of spatial axes.
  Dims size = {};
  PerAxis stride = {};
  PaddingSpec padding = {};
  PerAxis dilation = {};
  Tensor out = {};
};

/// Repeats each element `scale[i]` times along spatial axis `i`.
CONVKIT_API Tensor upsample(const Tensor& x, const UpsampleOptions& options,
                            Context& context = default_context());

/// Grey-scale morphology: `max(x + kernel)` over each window, padding ignored. `kernel` is
/// `[k…, C]`, or `[C, k…]` when channels come first.
CONVKIT_API Tensor dilate(const Tensor& x, const Tensor& kernel, const DilateOptions& options = {},
                          Context& context = default_context());

/// im2col and vol2col: `[N, o…, k…, C]`, or `[N, C, k…, o…]` when channels come first. Padding
/// reads as 0.
CONVKIT_API Tensor unfold(const Tensor& x, const UnfoldOptions& options,
                          Context& context = default_context());

/// col2im and col2vol, the adjoint of `unfold`, into the spatial `size`.
CONVKIT_API Tensor fold(const Tensor& columns, const FoldOptions& options,
                        Context& context = default_context());

struct UpsampleBackwardOptions {
  Layout layout = Layout::channels_last;
  Dims scale = {};
};

struct DilateBackwardOptions {
  Layout layout = Layout::channels_last;
  PerAxis stride = {};
  PaddingSpec padding = {};
  PerAxis dilation = {};
  /// The gradients to compute. The default is one for each tensor that is given.
  WrtSet wrt = {};
};

/// Each gradient has the shape of its tensor. One that was not computed is absent.
struct DilateGradients {
  /// Optional. The gradient of `x`.
  Tensor input;
  /// Optional. The gradient of the kernel.
  Tensor kernel;
};

CONVKIT_API Tensor upsample_backward(const Tensor& grad_output, const Tensor& x,
                                     const UpsampleBackwardOptions& options,
                                     Context& context = default_context());
CONVKIT_API DilateGradients dilate_backward(const Tensor& grad_output, const Tensor& x,
                                            const Tensor& kernel,
                                            const DilateBackwardOptions& options = {},
                                            Context& context = default_context());

}  // namespace convkit
