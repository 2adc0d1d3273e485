// The other operators that slide a window over 1, 2 or 3 spatial axes, and their gradients.
#pragma once

#include "convkit/context.h"
#include "convkit/options.h"
#include "convkit/tensor.h"

namespace convkit {

struct UpsampleOptions {
  Layout layout = Layout::channels_last;
  Dims scale = {};
  Tensor out = {};
};

struct DilateOptions {
  Layout layout = Layout::channels_last;
  PerAxis stride = {};
  PaddingSpec padding = {};
  PerAxis dilation = {};
  Tensor out = {};
};

struct UnfoldOptions {
  Layout layout = Layout::channels_last;
  Dims window = {};
  PerAxis stride = {};
  PaddingSpec padding = {};
  PerAxis dilation = {};
  Tensor out = {};
};

struct FoldOptions {
  Layout layout = Layout::channels_last;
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
  WrtSet wrt = {};
};

struct DilateGradients {
  Tensor input;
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
