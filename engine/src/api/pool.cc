// The three pools and their gradients.
#include "convkit/pool.h"

#include "autodiff/recording.h"
#include "primitives/pool.h"

namespace convkit {

using namespace detail;

namespace {

template <class Options>
Pool pool_for(Pooling::Kind kind, const Options& options) {
  Pooling pooling = {.kind = kind, .algorithm = options.algorithm};
  if constexpr (requires { options.count_padding; }) pooling.count_padding = options.count_padding;
  if constexpr (requires { options.p; }) pooling.p = options.p;
  const PerAxis stride = options.stride.values().empty() ? PerAxis(options.window) : options.stride;
  return {pooling,
          options.layout,
          {options.window, stride, options.padding, options.dilation, options.ceil_mode}};
}

}  // namespace

Tensor max_pool(const Tensor& x, const MaxPoolOptions& options, Context& context) {
  return eager("maxPool", context, pool_for(Pooling::Kind::max, options), {x}, options.out);
}

Tensor avg_pool(const Tensor& x, const AvgPoolOptions& options, Context& context) {
  return eager("avgPool", context, pool_for(Pooling::Kind::average, options), {x}, options.out);
}

Tensor lp_pool(const Tensor& x, const LpPoolOptions& options, Context& context) {
  return eager("lpPool", context, pool_for(Pooling::Kind::lp, options), {x}, options.out);
}

Tensor max_pool_backward(const Tensor& grad_output, const Tensor& x,
                         const MaxPoolBackwardOptions& options, Context& context) {
  return eager("maxPoolBackward", context, PoolGradient(pool_for(Pooling::Kind::max, options)),
               {x, grad_output});
}

Tensor avg_pool_backward(const Tensor& grad_output, const Tensor& x,
                         const AvgPoolBackwardOptions& options, Context& context) {
  return eager("avgPoolBackward", context, PoolGradient(pool_for(Pooling::Kind::average, options)),
               {x, grad_output});
}

Tensor lp_pool_backward(const Tensor& grad_output, const Tensor& x,
                        const LpPoolBackwardOptions& options, Context& context) {
  return eager("lpPoolBackward", context, PoolGradient(pool_for(Pooling::Kind::lp, options)),
               {x, grad_output});
}

}  // namespace convkit
