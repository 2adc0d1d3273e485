// Binds convkit/creation.h.
#include "convkit/creation.h"

#include "function.h"

namespace convkit::bindings {

CONVKIT_BINDINGS(creation) {
  using Type = std::optional<DType>;
  using Number = std::optional<double>;
  define(
      "ones",
      [](const Shape& shape, Type dtype) {
        return ones(shape, dtype.value_or(DType::float32), context());
      },
      "shape, dtype");
  define(
      "full",
      [](const Shape& shape, double value, Type dtype) {
        return full(shape, value, dtype.value_or(DType::float32), context());
      },
      "shape, value, dtype");
  define(
      "arange",
      [](double start, Number stop, Number step, Type dtype) {
        return arange(stop ? start : 0, stop.value_or(start), step.value_or(1),
                      dtype.value_or(DType::float32), context());
      },
      "start, stop, step, dtype");
  define<&one_hot>("oneHot", "labels, classes, options");
}

}  // namespace convkit::bindings
