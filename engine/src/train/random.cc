#include "convkit/random.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "autodiff/tape.h"
#include "core/copy.h"
#include "core/engine.h"
#include "core/tensor_state.h"
#include "kernels/training.h"
#include "math/map.h"
#include "ops/arguments.h"

namespace convkit {
namespace detail {
namespace {

using Seed = std::optional<std::uint64_t>;

/// Each use has counters of its own, so that one seed gives unrelated numbers to the three.
enum class Stream : std::uint8_t { uniform, normal, dropout };

/// Calls `fill` for each block of `y`, a new tensor, with the part that the block covers.
void for_each_block(Engine& engine, const Tensor& y, Index length, std::uint64_t seed,
                    Stream stream, FunctionRef<void(const RandomBlock&, const View&)> fill) {
  const Index size = y.size();
  const View flat = View::dense(view_of(y).data, y.dtype(), {size});
  engine.parallel_ranges(ceil_div(size, length), 20 * kRandomBlock, [&](Index begin, Index end) {
    for (Index block = begin; block < end; ++block) {
      const Index counter = block * kRandomBlock + (static_cast<Index>(stream) << 60);
      fill({seed, static_cast<std::uint64_t>(counter)},
           flat.sliced(0, block * length, std::min(length, size - block * length)));
    }
  });
}

std::uint64_t required(const Seed& seed) {
  if (!seed) fail("seed is required, so that a run can be repeated; pass any whole number");
  return *seed;
}

void check_float(DType dtype) {
  check_dtype(dtype);
  if (!is_float(dtype)) fail("dtype must be a float type, got {}; cast the result", {dtype});
}

struct Distribution {
  Stream stream;
  double offset;
  double scale;
  /// For the uniform one: its ends, as numbers of the result's type.
  double least = 0;
  double most = 0;
};

Tensor draw(Engine& engine, const Shape& shape, DType dtype, std::uint64_t seed,
            const Distribution& how) {
  Tensor y = allocate(shape, dtype);
  const auto& kernels = engine.kernels<TrainingKernels>();
  for_each_block(engine, y, kRandomBlock, seed, how.stream,
                 [&](const RandomBlock& block, const View& part) {
                   std::array<double, kRandomBlock> drawn;
                   if (how.stream == Stream::normal) {
                     kernels.normal(block, how.offset, how.scale, drawn.data());
                   } else {
                     kernels.uniform(block, how.offset, how.scale, drawn.data());
                     for (double& value : drawn)
                       value = std::min(std::max(value, how.least), how.most);
                   }
                   copy_here(engine, part, View::dense(drawn.data(), DType::float64, part.shape));
                 });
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

Tensor dropped(Engine& engine, const Tensor& x, const Tensor& survivors, double scale, Tensor y) {
  const Step steps[] = {{ElementOp::mul, view_of(survivors)}, {ElementOp::mul, scale}};
  map(engine, view_of(y), view_of(x), steps);
  return y;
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
    return draw(engine, shape, options.dtype, seed, {Stream::normal, options.mean, options.std});
  });
}

Tensor random_uniform(const Shape& shape, const RandomUniformOptions& options, Context& context) {
  return entry("randomUniform", context, [&](Engine& engine) {
    const std::uint64_t seed = required(options.seed);
    check_float(options.dtype);
    const Distribution how = {Stream::uniform, options.low, options.high - options.low,
                              representable(engine, options.dtype, options.low, false),
                              representable(engine, options.dtype, options.high, true)};
    if (!std::isfinite(how.scale) || how.least > how.most) {
      fail("low must be below high, with a finite width and a {} between them, got {} and {}",
           {options.dtype, options.low, options.high});
    }
    return draw(engine, shape, options.dtype, seed, how);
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
  return entry("dropout", context, [&](Engine& engine) {
    const View& input = float_view(x, "input");
    const std::uint64_t seed = required(options.seed);
    if (std::isnan(options.p) || options.p < 0 || options.p > 1) {
      fail("p must be from 0 to 1, got {}", {options.p});
    }
    if (!options.training || options.p == 0) return x.clone(context);

    const Tensor survivors = allocate(input.shape, DType::boolean);
    const auto threshold = static_cast<std::uint32_t>(std::min(options.p * 0x1p32, 0x1p32 - 1));
    const auto& kernels = engine.kernels<TrainingKernels>();
    constexpr int kLength = 2 * kRandomBlock;
    for_each_block(engine, survivors, kLength, seed, Stream::dropout,
                   [&](const RandomBlock& block, const View& part) {
                     std::array<std::uint8_t, kLength> drawn;
                     kernels.survivors(block, threshold, drawn.data());
                     std::copy_n(drawn.data(), part.shape[0],
                                 reinterpret_cast<std::uint8_t*>(part.data));
                   });
    const double scale = options.p == 1 ? 0 : 1 / (1 - options.p);
    Tensor y = dropped(engine, x, survivors, scale, allocate(input.shape, input.dtype));
    if (tracked({x})) {
      record(y, {x}, {survivors}, [scale](Backward& back) {
        back.give(0, dropped(back.engine, back.grad, back.saved(0), scale, back.spare()));
      });
    }
    return y;
  });
}

}  // namespace convkit
