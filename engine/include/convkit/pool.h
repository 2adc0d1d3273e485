// Pooling over 1, 2 or 3 spatial axes, and its gradients.
//
// `window` is required, and its length is the number of spatial axes. `stride` defaults to
// `window`. `ceil_mode` rounds the output size up, unless the added window would start past the
// input. Padding is ignored; a window with no tap on the input gives -infinity (maximum) or 0.
#pragma once

#include "convkit/context.h"
#include "convkit/options.h"
#include "convkit/tensor.h"

namespace convkit {

struct MaxPoolOptions {
  Layout layout = Layout::channels_last;
  Dims window = {};
  PerAxis stride = {};
  PaddingSpec padding = {};
  PerAxis dilation = {};
  bool ceil_mode = false;
  Algorithm algorithm = Algorithm::automatic;
  Tensor out = {};
};

struct AvgPoolOptions {
  Layout layout = Layout::channels_last;
  Dims window = {};
  PerAxis stride = {};
  PaddingSpec padding = {};
  PerAxis dilation = {};
  bool ceil_mode = false;
  Algorithm algorithm = Algorithm::automatic;
  bool count_padding = false;
  Tensor out = {};
};

struct LpPoolOptions {
  Layout layout = Layout::channels_last;
  Dims window = {};
  PerAxis stride = {};
  PaddingSpec padding = {};
  PerAxis dilation = {};
  bool ceil_mode = false;
  Algorithm algorithm = Algorithm::automatic;
  double p = 2;
  Tensor out = {};
};

/// The largest element of each window, or NaN where the window holds one.
CONVKIT_API Tensor max_pool(const Tensor& x, const MaxPoolOptions& options,
                            Context& context = default_context());

/// The mean of each window. `count_padding` counts the taps on the padding in the divisor.
CONVKIT_API Tensor avg_pool(const Tensor& x, const AvgPoolOptions& options,
                            Context& context = default_context());

/// `(Σ|x|^p)^(1/p)` of each window, for `p` above 0.
CONVKIT_API Tensor lp_pool(const Tensor& x, const LpPoolOptions& options,
                           Context& context = default_context());

struct MaxPoolBackwardOptions {
  Layout layout = Layout::channels_last;
  Dims window = {};
  PerAxis stride = {};
  PaddingSpec padding = {};
  PerAxis dilation = {};
  bool ceil_mode = false;
  Algorithm algorithm = Algorithm::automatic;
};

struct AvgPoolBackwardOptions {
  Layout layout = Layout::channels_last;
  Dims window = {};
  PerAxis stride = {};
  PaddingSpec padding = {};
  PerAxis dilation = {};
  bool ceil_mode = false;
  Algorithm algorithm = Algorithm::automatic;
  bool count_padding = false;
};

struct LpPoolBackwardOptions {
  Layout layout = Layout::channels_last;
  Dims window = {};
  PerAxis stride = {};
  PaddingSpec padding = {};
  PerAxis dilation = {};
  bool ceil_mode = false;
  Algorithm algorithm = Algorithm::automatic;
  double p = 2;
};

/// Each window's gradient goes to its first largest tap in row-major order, or to a NaN.
CONVKIT_API Tensor max_pool_backward(const Tensor& grad_output, const Tensor& x,
                                     const MaxPoolBackwardOptions& options,
                                     Context& context = default_context());
CONVKIT_API Tensor avg_pool_backward(const Tensor& grad_output, const Tensor& x,
                                     const AvgPoolBackwardOptions& options,
                                     Context& context = default_context());
/// The gradient is 0 where the input is 0.
CONVKIT_API Tensor lp_pool_backward(const Tensor& grad_output, const Tensor& x,
                                    const LpPoolBackwardOptions& options,
                                    Context& context = default_context());

}  // namespace convkit
