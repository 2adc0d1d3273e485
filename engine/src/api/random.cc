#include "convkit/random.h"

#include <cmath>

#include "autodiff/recording.h"
#include "core/copy.h"
#include "core/tensor_state.h"
#include "math/random.h"
#include "primitives/dropout.h"

namespace convkit {
namespace detail {
namespace {

using Seed = std::optional<std::uint64_t>;

std::uint64_t required(const Seed& seed) {
  if (!seed) fail("seed is required, so that a run can be repeated; pass any whole number");
  return *seed;
}

void check_float(DType dtype) {
  check_dtype(dtype);
  if (!is_float(dtype)) fail("dtype must be a float type, got {}; cast the result", {dtype});
}

Tensor drawn(Engine& engine, const Shape& shape, DType dtype, std::uint64_t seed,
             const Distribution& how) {
  Tensor y = allocate(shape, dtype);
  draw(engine, view_of(y), seed, how);
  return y;
}

/// The least number of `dtype` that is at least `bound`, or with `below` the greatest under it.
double representable(const Engine& engine, DType dtype, double bound, bool below) {
  std::uint64_t bits = 0;
  double value = bound;
  const View narrow = View::dense(&bits, dtype, {});
  const View wide = View::dense(&value, DType::float64, {});
  const std::uint64_t sign = std::uint64_t{1} << (8 * element_size(dtype) - 1);
  copy_here(engine, narrow, wide);
  copy_here(engine, wide, narrow);
  if ((value < bound) == below) return value;
  if (value == 0) {
    // A denormal of the compute type may be read as 0. Those of float16 are normal there.
    const double small = dtype == DType::float16   ? 0x1p-24
                         : dtype == DType::float64 ? 0x1p-1022
                                                   : 0x1p-126;
    return below ? -small : small;
  }
  bits = ((bits & sign) != 0) == below ? bits + 1 : bits - 1;
  copy_here(engine, wide, narrow);
  return value;
}

}  // namespace
}  // namespace detail

using namespace detail;  // NOLINT(google-build-using-namespace)

Tensor random_normal(const Shape& shape, const RandomNormalOptions& options, Context& context) {
  return entry("randomNormal", context, [&](Engine& engine) {
    const std::uint64_t seed = required(options.seed);
    check_float(options.dtype);
    if (!std::isfinite(options.mean) || !std::isfinite(options.std) || options.std < 0) {
      fail("mean and std must be finite, and std 0 or more, got {} and {}",
           {options.mean, options.std});
    }
    return drawn(engine, shape, options.dtype, seed,
                 {RandomStream::normal, options.mean, options.std});
  });
}

Tensor random_uniform(const Shape& shape, const RandomUniformOptions& options, Context& context) {
  return entry("randomUniform", context, [&](Engine& engine) {
    const std::uint64_t seed = required(options.seed);
    check_float(options.dtype);
    const Distribution how = {RandomStream::uniform, options.low, options.high - options.low,
                              representable(engine, options.dtype, options.low, false),
                              representable(engine, options.dtype, options.high, true)};
    if (!std::isfinite(how.scale) || how.least > how.most) {
      fail("low must be below high, with a finite width and a {} between them, got {} and {}",
           {options.dtype, options.low, options.high});
    }
    return drawn(engine, shape, options.dtype, seed, how);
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
