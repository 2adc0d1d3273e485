#include "convkit/indexing.h"

#include "autodiff/recording.h"
#include "core/copy.h"
#include "core/tensor_state.h"
#include "math/nonzero.h"
#include "primitives/gather.h"

namespace convkit {

using namespace detail;

namespace {

std::size_t axis_of(const Tensor& x, Index axis) {
  return resolve_axis(axis, view_of(x, "input").rank());
}

Tensor take(const char* name, Indexing::Kind kind, const Tensor& x, const Tensor& indices,
            Index axis, Context& context) {
  return eager(name, context,
               [&](Eager& b) { return b.apply(Gather(axis_of(x, axis), kind), {x, indices}); });
}

}  // namespace

Tensor gather(const Tensor& x, const Tensor& indices, const AxisOptions& options,
              Context& context) {
  return take("gather", Indexing::Kind::elements, x, indices, options.axis, context);
}

Tensor index_select(const Tensor& x, const Tensor& indices, const AxisOptions& options,
                    Context& context) {
  return take("indexSelect", Indexing::Kind::slices, x, indices, options.axis, context);
}

Tensor scatter(const Tensor& x, const Tensor& indices, const Tensor& updates,
               const ScatterOptions& options, Context& context) {
  return eager("scatter", context, [&](Eager& b) {
    const auto reduction = static_cast<ScatterReduction>(options.reduction);
    return b.apply(Scatter(axis_of(x, options.axis), Indexing::Kind::elements, reduction),
                   {x, indices, updates});
  });
}

TopKResult top_k(const Tensor& x, std::int64_t k, const TopKOptions& options, Context& context) {
  TopKResult result;
  result.values = eager("topK", context, [&](Eager& b) {
    const Values found = b.apply_all(TopK(axis_of(x, options.axis), k, options.largest), {x});
    result.indices = found[1];
    return found[0];
  });
  return result;
}

Tensor nonzero(const Tensor& x, Context& context) {
  return eager("nonzero", context, [&](Eager& b) {
    view_of(x, "input");
    const Tensor columns = find_nonzero(b.engine(), b.elements(x));
    return copy_of(b.engine(), view_of(columns).permuted({1, 0}), DType::int64);
  });
}

}  // namespace convkit
