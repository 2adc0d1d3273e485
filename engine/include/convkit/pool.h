// Pooling over 1, 2 or 3 spatial axes, and its gradients.
//
// Padding is ignored. A window with no tap on the input gives -infinity in `max_pool`, and 0 in the
// others.
#pragma once

#include "convkit/context.h"
#include "convkit/options.h"
#include "convkit/tensor.h"

namespace convkit {

struct MaxPoolOptions {
  Layout layout = Layout::channels_last;
  /// Required. The window's size on each spatial axis. Its length is the number of those axes.
  Dims window = {};
  /// The step between windows: one number, or one for each spatial axis. The default is `window`.
  PerAxis stride = {};
  /// A rule, one number, a number for each spatial axis, or a pair of before and after for each.
  /// The default, `valid`, is no padding. `same` and `same_lower` give `ceil(size / stride)`
  /// outputs, and put the odd element after and before the input. `causal` puts all the padding
  /// before it.
  PaddingSpec padding = {};
  /// The step between a window's taps: one number, or one for each spatial axis. Default 1.
  PerAxis dilation = {};
  /// Rounds the output size up, unless the added window would start past the input.
  bool ceil_mode = false;
  Algorithm algorithm = Algorithm::automatic;
  /// A tensor or view of the result's shape and type, which the call writes into and returns. It
  /// may not overlap an input.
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
  /// Counts the taps on the padding in the divisor.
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
  /// The norm's order, above 0.
  double p = 2;
  Tensor out = {};
};

/// The largest element of each window, or NaN where the window holds one.
CONVKIT_API Tensor max_pool(const Tensor& x, const MaxPoolOptions& options,
                            Context& context = default_context());

/// The mean of each window.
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
