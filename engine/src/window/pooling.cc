#include "window/pooling.h"

#include "window/on_backend.h"
#include "window/scatter.h"
#include "window/staging.h"

namespace convkit::detail {
namespace {

Channelwise channelwise_for(const Pooling& pooling) {
  Channelwise job;
  job.depthwise.finalize = pooling.kind != Pooling::Kind::sum;
  job.depthwise.p = pooling.p;
  if (pooling.kind == Pooling::Kind::max) job.depthwise.rule = TapOp::max;
  if (pooling.kind == Pooling::Kind::lp)
    job.depthwise.rule = pooling.p == 2 ? TapOp::squares : TapOp::powers;
  if (pooling.kind == Pooling::Kind::average) {
    job.divisor =
        pooling.count_padding ? Channelwise::Divisor::padded_taps : Channelwise::Divisor::taps;
  }
  return job;
}

void refuse_winograd(const Pooling& pooling) {
  if (pooling.algorithm == Algorithm::winograd)
    fail(ErrorCode::unsupported, "algorithm 'winograd' serves only convolutions");
}

}  // namespace

void pool(Engine& engine, const Pooling& pooling, const Window& window, const View& x,
          const View& y) {
  refuse_winograd(pooling);
  const bool preferred = pooling.algorithm == Algorithm::automatic &&
                         prefers_backend(engine, x.dtype) &&
                         engine.backend()->declines(pooling, window) == nullptr;
  if (pooling.algorithm == Algorithm::xnnpack || preferred) {
    const char* reason = backend_lacks(engine, x.dtype);
    if (reason == nullptr) reason = engine.backend()->declines(pooling, window);
    if (reason != nullptr)
      fail(ErrorCode::unsupported, "algorithm 'xnnpack' cannot serve this call: {}", {reason});
    run_on_backend(engine, x, y, {}, [&](const View& in, const View& out) {
      engine.backend()->pool(engine, pooling, window, in, out);
    });
    return;
  }
  const Channelwise job = channelwise_for(pooling);
  run_staged(engine, window, x, y, {},
             [&](const Window& part, const View& in, const View& out, Epilogue) {
               job.run(engine, part, in, out, {});
             });
}

void pool_backward(Engine& engine, const Pooling& pooling, const Window& window, const View& dy,
                   const View& x, const View& dx) {
  refuse_winograd(pooling);
  if (pooling.algorithm == Algorithm::xnnpack)
    fail(ErrorCode::unsupported, "algorithm 'xnnpack' has no gradients");
  scatter_to_input(engine, channelwise_for(pooling), window, dy, x, dx);
}

}  // namespace convkit::detail
