#include "window/pooling.h"

#include "window/chain.h"
#include "window/on_backend.h"
#include "window/scatter.h"
#include "window/staging.h"

namespace convkit::detail {
namespace {

void refuse_transforms(const Pooling& pooling) {
  if (pooling.algorithm != Algorithm::winograd && pooling.algorithm != Algorithm::fft) return;
  fail(ErrorCode::unsupported, "algorithm '{}' serves only convolutions",
       {pooling.algorithm == Algorithm::fft ? "fft" : "winograd"});
}

/// Pools over the depth and the height first, and then along the width. Returns false, having done
/// nothing, where that saves no work.
bool pool_separably(Engine& engine, const Channelwise& job, const Window& window, const View& x,
                    const View& y) {
  const Axis& width = window.axes[2];
  const Index channels = y.shape[4];
  // A stored vector costs about as much as two loaded ones.
  const Index terms = (window.taps() / width.kernel + 2) * width.stride + width.kernel;
  const bool is_separable = job.depthwise.rule == TapOp::max || job.depthwise.rule == TapOp::sum;
  if (!is_separable || terms >= window.taps() || width.span() * channels > 1 << 18) return false;
  std::array<Link, 2> links = {{{window, channels}, {identity_window(extent_of(y)), channels}}};
  links[0].window.axes[2] = {width.in, width.in};
  links[1].window.axes[2] = width;
  run_chain(
      engine, links, x, y, static_cast<double>(y.size()) * static_cast<double>(terms) / 10,
      kListsBytes,
      [&](std::size_t i, const Image& in, const Image& out, const Tile& tile, std::byte* scratch) {
        job.run_tile(engine, links[i].window, y.dtype, in, out, tile, {0, channels},
                     lists_in(scratch));
      });
  return true;
}

}  // namespace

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

void pool(Engine& engine, const Pooling& pooling, const Window& window, const View& x,
          const View& y) {
  refuse_transforms(pooling);
  const bool preferred =
      pooling.algorithm == Algorithm::automatic && backend_lacks(engine, x.dtype) == nullptr &&
      (pooling.prefers_xnnpack || backend_is_faster(engine, pooling, window, x.shape[4])) &&
      engine.backend()->declines(pooling, window) == nullptr;
  if (pooling.algorithm == Algorithm::xnnpack || preferred) {
    const char* reason = backend_lacks(engine, x.dtype);
    if (reason == nullptr) reason = engine.backend()->declines(pooling, window);
    if (reason != nullptr)
      fail(ErrorCode::unsupported, "algorithm 'xnnpack' cannot serve this call: {}", {reason});
    engine.last_algorithm = Algorithm::xnnpack;
    run_on_backend(engine, x, y, {}, [&](const View& in, const View& out) {
      engine.backend()->pool(engine, pooling, window, in, out);
    });
    return;
  }
  engine.last_algorithm = Algorithm::direct;
  const Channelwise job = channelwise_for(pooling);
  run_staged(engine, window, x, y, {},
             [&](const Window& part, const View& in, const View& out, Epilogue) {
               if (!pool_separably(engine, job, part, in, out)) job.run(engine, part, in, out, {});
             });
}

void pool_backward(Engine& engine, const Pooling& pooling, const Window& window, const View& dy,
                   const View& x, const View& dx) {
  refuse_transforms(pooling);
  if (pooling.algorithm == Algorithm::xnnpack)
    fail(ErrorCode::unsupported, "algorithm 'xnnpack' has no gradients");
  scatter_to_input(engine, channelwise_for(pooling), window, dy, x, dx);
}

}  // namespace convkit::detail
