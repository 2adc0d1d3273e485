#include "xnnpack/backend.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <list>
#include <optional>
#include <utility>

#include "core/copy.h"
#include "core/engine.h"
#include "xnnpack/operator.h"

namespace convkit::detail::xnnpack {
namespace {

// XNNPACK keeps a pointer for each tap of each output pixel, which counts as scratch memory.
constexpr double kMostPointers = 12e6 / sizeof(void*);
// XNNPACK's averages are running sums in float32, which exceed the documented error on larger
// windows.
constexpr Index kMostAveragedTaps = 4096;
// A layer needs one operator for each padding and each concurrent thread. Each holds its own packed
// weights, so only a few are kept.
constexpr std::size_t kMostIdleOperators = 4;

// GCC slows XNNPACK's kernels up to threefold.
#if defined(__clang__)
constexpr bool kIsClang = true;
#else
constexpr bool kIsClang = false;
#endif
constexpr std::size_t kMostKeptPools = 8;

constexpr const char* kMoreWindows = "it would compute more windows than the output holds";

/// Returns how far the last tap of the last window lies beyond the image. It is negative if that
/// tap lies before the image's last pixel.
Index overhang(const Axis& axis, bool transposed) {
  const Index windows = transposed ? axis.in : axis.out;
  const Index image = transposed ? axis.out : axis.in;
  return (windows - 1) * axis.stride + axis.span() - axis.before - image;
}

Geometry geometry_of(Kind kind, const Window& window) {
  const auto side = [&](const Axis& axis) {
    const auto narrow = [](Index value) {
      return static_cast<std::uint32_t>(std::max<Index>(value, 0));
    };
    const Index past = overhang(axis, window.transposed);
    return Geometry::Side{narrow(axis.kernel),
                          narrow(axis.stride),
                          narrow(axis.dilation),
                          narrow(axis.before),
                          narrow(kind == Kind::convolution ? axis.after : past),
                          narrow(window.transposed ? -past : 0)};
  };
  return {kind, side(window.axes[1]), side(window.axes[2])};
}

const char* declines_window(const Window& window, bool needs_pointers) {
  const Axis& depth = window.axes[0];
  if (depth.in != 1 || depth.out != 1 || depth.kernel != 1 || depth.before != 0)
    return "it serves 1 or 2 spatial axes";
  // A band or a slab of a larger call may use only a part of the input that it is given.
  if (std::ranges::any_of(window.axes, [](const Axis& axis) { return axis.before < 0; }))
    return "it takes no negative padding";
  if (needs_pointers &&
      static_cast<double>(window.taps()) * static_cast<double>(window.out_pixels()) >
          kMostPointers) {
    return "its table of pointers for an output of this size would pass the scratch limit";
  }
  return start() ? nullptr : "it does not run on this processor";
}

const char* declines_pool_axis(const Pooling& pooling, const Axis& axis, bool padded) {
  if (axis.stride > axis.kernel) return "its pools take no stride above the window";
  if (axis.dilation > 1 && (padded || pooling.kind == Pooling::Kind::average)) {
    return "it dilates only a maximum without padding";
  }
  if (axis.before >= axis.kernel || overhang(axis, false) >= axis.kernel)
    return "a window has no tap on the input";
  if (-overhang(axis, false) >= axis.stride) return kMoreWindows;
  return nullptr;
}

bool has_nan(Engine& engine, const View& x) {
  std::atomic<bool> found = false;
  engine.parallel_ranges(x.size(), 0.3, [&](Index begin, Index end) {
    using Floats [[gnu::vector_size(16)]] = float;
    constexpr Index kLanes = 4;
    const auto* values = reinterpret_cast<const float*>(x.data);
    decltype(Floats{} != Floats{}) unordered = {};
    for (; begin + kLanes <= end; begin += kLanes) {
      Floats some;
      std::memcpy(&some, values + begin, sizeof some);
      unordered |= some != some;  // NOLINT(misc-redundant-expression): true for NaN.
    }
    for (; begin < end; ++begin) unordered[0] |= std::isnan(values[begin]) ? 1 : 0;
    if ((unordered[0] | unordered[1] | unordered[2] | unordered[3]) != 0) found = true;
  });
  return found;
}

class Xnnpack final : public Backend {
 public:
  explicit Xnnpack(LazyPool* pool) : pool_(pool) {}

  [[nodiscard]] bool has_fast_avx2_kernels() const override {
    return CONVKIT_XNNPACK_API >= 2026 && kIsClang;
  }
  [[nodiscard]] const char* declines(const Filter& filter, const Window& window) const override;
  [[nodiscard]] const char* declines(const Pooling& pooling, const Window& window) const override;
  std::unique_ptr<Convolver> pack(const Filter& filter) override;
  std::unique_ptr<Convolver> pack(const Filter& filter, QuantizedScales scales) override;
  void pool(Engine& engine, const Pooling& pooling, const Window& window, const View& x,
            const View& y) override;

  /// Spinning threads that outnumber the cores would wait for each other's time slices.
  [[nodiscard]] std::uint32_t flags() const {
    return pool_ != nullptr && pool_->threads() > platform::cores() ? XNN_FLAG_YIELD_WORKERS : 0;
  }
  void run(Engine& engine, Operator& op, double cycles, const View& x, const View& y) const {
    // Where the system refused pthreadpool its threads, the pool is of another kind.
    const bool wants_threads = pool_ != nullptr && engine.threads_for(cycles) > 1;
    op.run(engine, wants_threads ? dynamic_cast<SharedPool*>(pool_->started()) : nullptr, x, y);
  }
  void free_cache() noexcept { pools_.clear(); }

 private:
  LazyPool* pool_;
  /// Setting up for an input size takes longer than the pooling itself, so operators are kept with
  /// their input's shape. The newest is first.
  std::list<std::pair<Shape, Operator>> pools_;
};

const Xnnpack& backend_of(const Engine& engine) {
  return *static_cast<const Xnnpack*>(engine.backend());
}

/// An operator has one padding and runs on one thread at a time, so each run takes a matching one
/// from a list of idle operators.
class XnnpackConvolver final : public Convolver {
 public:
  explicit XnnpackConvolver(const Filter& filter, std::optional<QuantizedScales> scales = {})
      : filter_(filter), scales_(std::move(scales)) {}

  void run(Engine& engine, const Window& window, const View& x, const View& y,
           Epilogue /*epilogue*/) const override {
    const Geometry geometry =
        geometry_of(window.transposed ? Kind::transposed : Kind::convolution, window);
    std::list<Operator> mine;
    {
      const std::scoped_lock lock(mutex_);
      const auto found = std::ranges::find(idle_, geometry, &Operator::geometry);
      if (found != idle_.end()) mine.splice(mine.end(), idle_, found);
    }
    if (mine.empty()) mine.push_back(make(engine, geometry));
    // The estimate assumes 16 multiplications per cycle, and one more cycle per result.
    const Index windows = window.transposed ? window.in_pixels() : window.out_pixels();
    const double products =
        static_cast<double>(x.shape[0] * windows) * static_cast<double>(filter_.weight.size());
    backend_of(engine).run(engine, mine.front(), products / 16 + static_cast<double>(y.size()), x,
                           y);
    const std::scoped_lock lock(mutex_);
    idle_.splice(idle_.begin(), mine);
    if (idle_.size() > kMostIdleOperators) idle_.pop_back();
  }

 private:
  Operator make(Engine& engine, const Geometry& geometry) const {
    const View weight = filter_.weight.permuted({3, 5, 1, 2, 4});
    const Index outputs = filter_.groups() * filter_.outputs();
    const Temporary memory(engine, (weight.size() + outputs) * element_size(DType::float32));
    Filter dense = {
        View::dense(memory.data(), scales_ ? DType::int8 : DType::float32, weight.shape),
        {},
        filter_.clamp};
    copy(engine, dense.weight, weight);
    if (scales_) return {geometry, dense.weight, *scales_, backend_of(engine).flags()};
    if (filter_.bias.data != nullptr) {
      dense.bias = View::dense(dense.weight.at(weight.size()), DType::float32, {outputs});
      copy(engine, dense.bias, filter_.bias);
    }
    return {geometry, dense, backend_of(engine).flags()};
  }

  Filter filter_;
  std::optional<QuantizedScales> scales_;
  mutable std::mutex mutex_;
  mutable std::list<Operator> idle_;
};

const char* Xnnpack::declines(const Filter& filter, const Window& window) const {
  if (!(static_cast<float>(filter.clamp.low) < static_cast<float>(filter.clamp.high)))
    return "the bounds of the result leave no range";
  // XNNPACK pads other depthwise windows to these sizes with zero weights, and 0 × NaN is NaN.
  const Index taps = window.taps();
  const bool depthwise = !window.transposed && filter.inputs() == 1 && filter.outputs() == 1;
  if (CONVKIT_XNNPACK_API >= 2024 && depthwise && is_float(filter.weight.dtype) && taps != 3 &&
      taps != 4 && taps != 9 && taps != 25) {
    return "this release spreads a NaN beyond a depthwise window of other than 3, 4, 9 or 25 taps";
  }
  bool pointwise = !window.transposed;
  for (const Axis& axis : window.axes) {
    pointwise = pointwise && axis.kernel == 1 && axis.stride == 1 && axis.in == axis.out;
    if (!window.transposed) {
      // This happens in the gradient of a transposed convolution whose outputPadding reaches its
      // stride.
      if (axis.after - overhang(axis, false) >= axis.stride) return kMoreWindows;
      continue;
    }
    if (axis.out < axis.stride) return "it fails on an output that is shorter than its stride";
    if (-overhang(axis, true) >= axis.stride)
      return "it takes only an outputPadding below the stride";
  }
  return declines_window(window, !pointwise);
}

const char* Xnnpack::declines(const Pooling& pooling, const Window& window) const {
  const bool average = pooling.kind == Pooling::Kind::average;
  if (!average && pooling.kind != Pooling::Kind::max)
    return "its pools are the maximum and the average";
  if (window.taps() == 1) return "its pools need a window of 2 elements or more";
  if (average && window.taps() > kMostAveragedTaps)
    return "its average of so large a window is too inexact";
  const bool padded = std::ranges::any_of(
      window.axes, [](const Axis& axis) { return axis.before > 0 || overhang(axis, false) > 0; });
  if (average && padded) {
    if (pooling.count_padding) return "its average never counts the padding";
    if (CONVKIT_XNNPACK_API == 2024) return "this release gets some padded averages wrong";
  }
  for (const Axis& axis : window.axes) {
    if (const char* reason = declines_pool_axis(pooling, axis, padded)) return reason;
  }
  return declines_window(window, true);
}

std::unique_ptr<Convolver> Xnnpack::pack(const Filter& filter) {
  return std::make_unique<XnnpackConvolver>(filter);
}

std::unique_ptr<Convolver> Xnnpack::pack(const Filter& filter, QuantizedScales scales) {
  return std::make_unique<XnnpackConvolver>(filter, std::move(scales));
}

void Xnnpack::pool(Engine& engine, const Pooling& pooling, const Window& window, const View& x,
                   const View& y) {
  const bool maximum = pooling.kind == Pooling::Kind::max;
  if (maximum && has_nan(engine, x)) {
    // XNNPACK's maximum skips NaN.
    detail::pool(engine, {.algorithm = Algorithm::direct}, window, x, y);
    return;
  }
  const Geometry geometry = geometry_of(maximum ? Kind::max_pool : Kind::average_pool, window);
  decltype(pools_) mine;
  const auto found = std::ranges::find_if(pools_, [&](const auto& kept) {
    return kept.first == x.shape && kept.second.geometry() == geometry;
  });
  if (found != pools_.end()) mine.splice(mine.end(), pools_, found);
  if (mine.empty()) mine.emplace_back(x.shape, Operator(geometry, x.shape[4], flags()));
  const double cycles = static_cast<double>(y.size()) * static_cast<double>(window.taps()) / 4;
  run(engine, mine.front().second, cycles, x, y);
  pools_.splice(pools_.begin(), mine);
  if (pools_.size() > kMostKeptPools) pools_.pop_back();
}

}  // namespace

std::shared_ptr<Backend> make_backend(LazyPool* pool) { return std::make_shared<Xnnpack>(pool); }

void free_cache(Backend& backend) noexcept { static_cast<Xnnpack&>(backend).free_cache(); }

}  // namespace convkit::detail::xnnpack
