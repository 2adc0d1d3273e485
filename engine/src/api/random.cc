#include "convkit/random.h"

#include <cmath>

#include "autodiff/recording.h"
#include "core/tensor_state.h"
#include "primitives/dropout.h"
#include "primitives/random.h"

namespace convkit {
namespace detail {
namespace {

using Seed = std::optional<std::uint64_t>;

std::uint64_t required(const Seed& seed) {
  if (!seed) fail("seed is required, so that a run can be repeated; pass any whole number");
  return *seed;
}

Tensor drawn(Engine& engine, const Shape& shape, DType dtype, std::uint64_t seed,
             const Distribution& how) {
  Tensor y = allocate(shape, dtype);
  draw(engine, view_of(y), seed, how);
  return y;
}

}  // namespace
}  // namespace detail

using namespace detail;  // NOLINT(google-build-using-namespace)

Tensor random_normal(const Shape& shape, const RandomNormalOptions& options, Context& context) {
  return entry("randomNormal", context, [&](Engine& engine) {
    const std::uint64_t seed = required(options.seed);
    return drawn(engine, shape, options.dtype, seed,
                 normal_distribution(options.dtype, options.mean, options.std));
  });
}

Tensor random_uniform(const Shape& shape, const RandomUniformOptions& options, Context& context) {
  return entry("randomUniform", context, [&](Engine& engine) {
    const std::uint64_t seed = required(options.seed);
    return drawn(engine, shape, options.dtype, seed,
                 uniform_distribution(engine, options.dtype, options.low, options.high));
  });
}

Tensor he_normal(const Shape& shape, const HeNormalOptions& options, Context& context) {
  return entry("heNormal", context, [&](Engine& /*engine*/) {
    if (!options.fan_in && shape.size() < 2) {
      fail("shape {} needs an axis of inputs and one of outputs; or pass fanIn", {shape});
    }
    const Index size = element_count(shape);
    Index fan_in = options.fan_in.value_or(1);
    if (!options.fan_in && size > 0) {
      fan_in = size / (options.layout == Layout::channels_last ? shape.back() : shape[0]);
    }
    if (fan_in < 1) fail("fanIn must be at least 1, got {}", {fan_in});
    const double deviation = std::sqrt(2 / static_cast<double>(fan_in));
    return random_normal(shape, {.seed = options.seed, .std = deviation, .dtype = options.dtype},
                         context);
  });
}

Tensor dropout(const Tensor& x, const DropoutOptions& options, Context& context) {
  return eager("dropout", context, [&](Eager& b) {
    const Dropout drop(options.p, required(options.seed));
    static_cast<void>(drop.infer(ViewsOf({x})));
    return options.training && options.p > 0 ? b.apply(drop, {x}) : x.clone(context);
  });
}

}  // namespace convkit
