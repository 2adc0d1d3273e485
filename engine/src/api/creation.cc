#include "convkit/creation.h"

#include <algorithm>
#include <cmath>

#include "autodiff/recording.h"
#include "core/copy.h"
#include "core/tensor_state.h"

namespace convkit {

using namespace detail;

namespace {

Tensor filled(const char* name, const Shape& shape, double value, DType dtype,
              const Context& context) {
  return entry(name, context, [&](Engine& engine) {
    Tensor result = allocate(shape, dtype);
    fill(engine, view_of(result), value);
    return result;
  });
}

void check_labels(const Eager& b, const Tensor& given, Index classes) {
  const View& labels = view_of(given, "labels");
  if (!is_integer(labels.dtype)) fail("labels must be integers, got {}; cast them", {labels.dtype});
  if (classes < 1) fail("classes must be at least 1, got {}", {classes});
  if (labels.size() == 0 || b.follows_shapes_alone({given})) return;
  for (const Reduction extreme : {Reduction::min, Reduction::max}) {
    Index label = 0;
    reduce(b.engine(), extreme, View::dense(&label, DType::int64, repeated(labels.rank(), 1)),
           labels);
    if (label < 0 || label >= classes)
      fail("a label must be from 0 to {}, got {}", {classes - 1, label});
  }
}

}  // namespace

Tensor ones(const Shape& shape, DType dtype, Context& context) {
  return filled("ones", shape, 1, dtype, context);
}

Tensor full(const Shape& shape, double value, DType dtype, Context& context) {
  return filled("full", shape, value, dtype, context);
}

Tensor arange(double start, double stop, double step, DType dtype, Context& context) {
  return eager("arange", context, [&](Eager& b) {
    check_dtype(dtype);
    if (!std::isfinite(stop - start) || !std::isfinite(step) || step == 0) {
      fail("start, stop and step must be finite, and step not 0, got {}, {} and {}",
           {start, stop, step});
    }
    const double count = std::clamp(std::ceil((stop - start) / step), 0.0, 0x1p62);
    const MapStep line = {ElementOp::mul_add, step, start};
    return b.map_chain(b.counting(static_cast<Index>(count)), {&line, 1}, dtype);
  });
}

Tensor one_hot(const Tensor& labels, std::int64_t classes, const OneHotOptions& options,
               Context& context) {
  return eager("oneHot", context, [&](Eager& b) {
    check_labels(b, labels, classes);
    const Tensor column = b.reshape(b.cast(labels, DType::int64), joined(labels.shape(), {1}));
    return b.cast(b.map(ElementOp::equal, column, b.counting(classes)), options.dtype);
  });
}

}  // namespace convkit
