#include "primitives/random.h"

#include <cmath>

#include "core/copy.h"
#include "math/staging_buffer.h"
#include "primitives/backward.h"

namespace convkit::detail {
namespace {

void check_float(DType dtype) {
  check_dtype(dtype);
  if (!is_float(dtype)) fail("dtype must be a float type, got {}; cast the result", {dtype});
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

Distribution normal_distribution(DType dtype, double mean, double deviation) {
  check_float(dtype);
  if (!std::isfinite(mean) || !std::isfinite(deviation) || deviation < 0) {
    fail("mean and std must be finite, and std 0 or more, got {} and {}", {mean, deviation});
  }
  return {RandomStream::normal, mean, deviation};
}

Distribution uniform_distribution(const Engine& engine, DType dtype, double low, double high) {
  check_float(dtype);
  const Distribution how = {RandomStream::uniform, low, high - low,
                            representable(engine, dtype, low, false),
                            representable(engine, dtype, high, true)};
  if (!std::isfinite(how.scale) || how.least > how.most) {
    fail("low must be below high, with a finite width and a {} between them, got {} and {}",
         {dtype, low, high});
  }
  return how;
}

Types RandomNumbers::infer(Views /*inputs*/) const {
  element_count(type.shape);
  return {type};
}

void RandomNumbers::eval(Engine& engine, Views inputs, Views outputs) const {
  const View& y = outputs[0];
  if (y.size() == 0) return;
  const auto offset = inputs.has(0) ? *reinterpret_cast<const std::uint64_t*>(inputs[0].data) : 0;
  const StagingBuffer drawn(engine, StagingBuffer::Use::write, y, y.dtype, {y.size()},
                            StagingBuffer::Strides::adjacent_last);
  draw(engine, drawn.view(), seed + offset, how);
  drawn.commit();
}

void RandomNumbers::vjp(Backward& /*back*/) const {}

}  // namespace convkit::detail
