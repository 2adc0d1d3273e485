// ONNX's gathers and scatters.
#include <algorithm>

#include "onnx/operators/call.h"
#include "primitives/gather.h"

namespace convkit::detail::onnx {
namespace {

Value gather(Call& call) {
  Builder& b = call.b;
  if (is_float(call.dtype(1))) fail("indices are {}, not integers", {call.dtype(1)});
  const std::size_t axis = call.axis(0);
  const Shape& x = call.shape();
  const Index count = element_count(call.shape(1));
  const Shape shape = joined(joined(part(x, 0, axis), call.shape(1)), part(x, axis + 1));
  if (b.is_constant(call[1]) && count > 0 && count <= std::min(x[axis], Builder::kLongestList)) {
    // Indices at even steps are a view.
    const std::vector<Index> list = b.integers(call[1]);
    const auto place = [&](Index i) {
      const Index index = list[static_cast<std::size_t>(i)];
      return index < -x[axis] || index >= x[axis] ? -1 : (index + x[axis]) % x[axis];
    };
    const Index step = count > 1 ? place(1) - place(0) : 1;
    bool even = step != 0;
    for (Index i = 0; i < count && even; ++i)
      even = place(i) >= 0 && place(i) == place(0) + i * step;
    if (even) return b.reshape(b.slice(call[0], axis, place(0), count, step), shape);
  }
  const Value indices = b.cast(b.reshape(call[1], {count}), DType::int64);
  return b.reshape(b.apply(Gather(axis), {call[0], indices}), shape);
}

constexpr OperatorDefinition kOperators[] = {
    {"Gather", gather, {in::typed("data"), in::any("indices")}, {attr::integer("axis")}},
};

}  // namespace

OperatorTable indexing_operators() { return kOperators; }

}  // namespace convkit::detail::onnx
