// The three pools and their gradients.
#include "convkit/pool.h"

#include <cmath>

#include "ops/window_call.h"
#include "window/pooling.h"

namespace convkit {

using namespace detail;

namespace {

struct Pool {
  template <class Options>
  Pool(Pooling::Kind kind, const Options& options)
      : layout(options.layout),
        pooling{.kind = kind, .algorithm = options.algorithm},
        spec{options.window,
             options.stride.values().empty() ? PerAxis(options.window) : options.stride,
             options.padding, options.dilation, options.ceil_mode} {
    if constexpr (requires { options.count_padding; })
      pooling.count_padding = options.count_padding;
    if constexpr (requires { options.p; }) pooling.p = options.p;
  }

  [[nodiscard]] ImageLayout frame_for(const View& input) const {
    spec.check();
    if (!std::isfinite(pooling.p) || pooling.p <= 0)
      fail("p must be finite and above 0, got {}", {pooling.p});
    return {input.shape, layout, spec.kernel.size()};
  }

  Tensor forward(const char* name, const Tensor& x, const Tensor& out, Context& context) const {
    return entry(name, context, [&](Engine& engine) {
      const View& input = float_view(x, "input");
      const ImageLayout frame = frame_for(input);
      const Window window = spec.resolve(frame.size());
      Tensor result =
          result_tensor(out, frame.output_shape(window, frame.channels()), input.dtype, {&x});
      pool(engine, pooling, window, frame.image(input), frame.image(view_of(result)));
      if (tracked({x})) {
        Pool again = *this;
        again.pooling.algorithm = Algorithm::automatic;
        record(result, {x}, {x}, [name, again](Backward& back) {
          back.give(0, again.backward(name, back.grad, back.saved(0), back.context));
        });
      }
      return result;
    });
  }

  Tensor backward(const char* name, const Tensor& gradient, const Tensor& x,
                  Context& context) const {
    return entry(name, context, [&](Engine& engine) {
      const View& input = float_view(x, "input");
      const ImageLayout frame = frame_for(input);
      const Window window = spec.resolve(frame.size());
      const View& dy = gradient_view(gradient, frame.output_shape(window, frame.channels()), input);
      Tensor result = allocate(input.shape, input.dtype);
      pool_backward(engine, pooling, window, frame.image(dy), frame.image(input),
                    frame.image(view_of(result)));
      record_opaque({result}, {gradient, x});
      return result;
    });
  }

  Layout layout;
  Pooling pooling;
  WindowSpec spec;
};

}  // namespace

Tensor max_pool(const Tensor& x, const MaxPoolOptions& options, Context& context) {
  return Pool(Pooling::Kind::max, options).forward("maxPool", x, options.out, context);
}

Tensor max_pool_backward(const Tensor& grad_output, const Tensor& x,
                         const MaxPoolBackwardOptions& options, Context& context) {
  return Pool(Pooling::Kind::max, options).backward("maxPoolBackward", grad_output, x, context);
}

Tensor avg_pool(const Tensor& x, const AvgPoolOptions& options, Context& context) {
  return Pool(Pooling::Kind::average, options).forward("avgPool", x, options.out, context);
}

Tensor avg_pool_backward(const Tensor& grad_output, const Tensor& x,
                         const AvgPoolBackwardOptions& options, Context& context) {
  return Pool(Pooling::Kind::average, options).backward("avgPoolBackward", grad_output, x, context);
}

Tensor lp_pool(const Tensor& x, const LpPoolOptions& options, Context& context) {
  return Pool(Pooling::Kind::lp, options).forward("lpPool", x, options.out, context);
}

Tensor lp_pool_backward(const Tensor& grad_output, const Tensor& x,
                        const LpPoolBackwardOptions& options, Context& context) {
  return Pool(Pooling::Kind::lp, options).backward("lpPoolBackward", grad_output, x, context);
}

}  // namespace convkit
