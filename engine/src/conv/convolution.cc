#include "conv/convolution.h"

#include "conv/blocks.h"
#include "conv/direct.h"
#include "conv/winograd.h"
#include "window/on_backend.h"
#include "window/staging.h"

namespace convkit::detail {

/// An algorithm, with everything else that its packed weights depend on. It is their cache key.
struct Method {
  Algorithm algorithm;
  Simd simd;
  /// Winograd's points on each axis.
  int points = 0;
  bool blocks = false;
  bool rows = false;

  bool operator==(const Method&) const = default;
};

struct Convolution::Packed {
  Method method;
  std::unique_ptr<Convolver> convolver;
};

namespace {

Method choose(const Engine& engine, const Filter& filter, Algorithm asked, const Window& window,
              Index batch) {
  const Simd simd = engine.info().simd;
  if (asked == Algorithm::xnnpack) {
    const char* reason = backend_lacks(engine, filter.weight.dtype);
    if (reason == nullptr) reason = engine.backend()->declines(filter, window);
    if (reason != nullptr)
      fail(ErrorCode::unsupported, "algorithm 'xnnpack' cannot serve this call: {}", {reason});
    return {asked, simd};
  }
  if (asked == Algorithm::direct) return {asked, simd};
  if (asked == Algorithm::winograd) {
    if (const char* reason = winograd_declines(filter, window)) {
      fail(ErrorCode::unsupported, "algorithm 'winograd' cannot serve this call: {}", {reason});
    }
    return {asked, simd, best_winograd(engine, filter, window, batch).points};
  }
  // Winograd is less accurate, so it is chosen only for a large call with a clear estimated gain.
  const double products =
      static_cast<double>(batch * window.out_pixels()) * static_cast<double>(filter.weight.size());
  if (products > 1e5 && winograd_declines(filter, window) == nullptr) {
    const WinogradChoice choice = best_winograd(engine, filter, window, batch);
    if (choice.cycles < 0.9 * direct_cycles(engine, filter, window, batch))
      return {Algorithm::winograd, simd, choice.points};
  }
  const bool theirs = prefers_backend(engine, filter.weight.dtype) &&
                      engine.backend()->declines(filter, window) == nullptr;
  return {theirs ? Algorithm::xnnpack : Algorithm::direct, simd};
}

}  // namespace

Convolution::Convolution(const Filter& filter, Algorithm algorithm)
    : filter_(filter), algorithm_(algorithm) {}

Convolution::~Convolution() = default;

Algorithm Convolution::algorithm_for(const Engine& engine, const Window& window,
                                     Index batch) const {
  return choose(engine, filter_, algorithm_, window, batch).algorithm;
}

const Convolver& Convolution::convolver(Engine& engine, const Method& method,
                                        const Window& window) const {
  const std::scoped_lock lock(mutex_);
  for (const Packed& packed : packed_) {
    if (packed.method == method) return *packed.convolver;
  }
  std::unique_ptr<Convolver> convolver;
  if (method.algorithm == Algorithm::xnnpack) {
    convolver = engine.backend()->pack(filter_);
  } else if (method.algorithm == Algorithm::winograd) {
    convolver = pack_winograd(engine, filter_, window, method.points);
  } else if (method.blocks) {
    convolver = pack_blocks(engine, filter_);
  } else {
    convolver = pack_direct(engine, filter_, window, method.rows);
  }
  packed_.push_back({method, std::move(convolver)});
  return *packed_.back().convolver;
}

void Convolution::run(Engine& engine, const Window& window, const View& x, const View& y,
                      Epilogue epilogue) const {
  Method method = choose(engine, filter_, algorithm_, window, x.shape[0]);
  if (y.size() == 0) return;
  // The block path needs ready images, because a staged slab could start in the middle of a block.
  method.blocks = method.algorithm == Algorithm::direct && wants_blocks(filter_, window) &&
                  is_ready(x) && is_ready(y);
  method.rows = method.algorithm == Algorithm::direct && wants_rows(engine, filter_, window, x, y);
  const Convolver& packed = convolver(engine, method, window);
  if (method.algorithm == Algorithm::xnnpack) {
    run_on_backend(engine, x, y, epilogue, [&](const View& in, const View& out) {
      packed.run(engine, window, in, out, {});
    });
    return;
  }
  run_staged(engine, window, x, y, epilogue,
             [&](const Window& part, const View& in, const View& out, Epilogue then) {
               packed.run(engine, part, in, out, then);
             });
}

void Convolution::run_then(Engine& engine, const Window& window, const Convolution& pointwise,
                           const View& x, const View& y) const {
  const Algorithm algorithm = algorithm_for(engine, window, x.shape[0]);
  if (y.size() == 0) return;
  const Index middle = filter_.groups() * filter_.outputs();
  const Window identity = identity_window(extent_of(y));
  if (algorithm != Algorithm::direct && algorithm_ != Algorithm::automatic) {
    const DType type = compute_type(y.dtype);
    Shape shape = y.shape;
    shape[4] = middle;
    const Temporary memory(engine, checked_mul(element_count(shape), element_size(type)));
    const View between = View::dense(memory.data(), type, shape);
    run(engine, window, x, between);
    pointwise.run(engine, identity, between, y);
    return;
  }
  const Method direct = {Algorithm::direct, engine.info().simd};
  const auto& first = static_cast<const Direct&>(convolver(engine, direct, window));
  const auto& second = static_cast<const Direct&>(pointwise.convolver(engine, direct, identity));
  run_staged(engine, window, x, y, {},
             [&](const Window& part, const View& in, const View& out, Epilogue) {
               run_fused(engine, part, first, second, middle, in, out);
             });
}

}  // namespace convkit::detail
