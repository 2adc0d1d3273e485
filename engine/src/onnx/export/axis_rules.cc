// Export rules for views, products, and what works along axes.
#include <algorithm>

#include "onnx/export/writer.h"
#include "primitives/copy.h"
#include "primitives/gather.h"
#include "primitives/matmul.h"
#include "primitives/panel_product.h"
#include "primitives/reduce.h"
#include "primitives/softmax.h"
#include "primitives/views.h"

namespace convkit::detail::onnx {
namespace {

constexpr Index kEnd = std::numeric_limits<Index>::max();

Value reshape(const Reshape& /*primitive*/, Export& e) {
  const Shape& from = e[0].shape();
  const Shape& to = e.type().shape;
  if (element_count(to) == 0) {
    return e.w.node("Reshape", {e[0], e.w.sizes(to)}, e.type(),
                    Attributes().integer("allowzero", 1));
  }
  Dims copied;
  for (std::size_t i = 0; i < to.size(); ++i) {
    copied.push_back(i < from.size() && from[i] == to[i] ? 0 : ExportGraph::kNoShorthand);
  }
  return e.w.node("Reshape", {e[0], e.w.sizes(to, copied, true)}, e.type());
}

Value broadcast(const Broadcast& primitive, Export& e) {
  return e.w.node("Expand", {e[0], e.w.sizes(primitive.shape)}, e.type());
}

Value slice(const Slice& primitive, Export& e) {
  Writer& w = e.w;
  const Stored stored(w, e[0]);
  const Index size = e[0].shape()[primitive.axis];
  const auto bound = [&](Index place) {
    if (place < 0) return w.sizes(Dims{std::numeric_limits<Index>::min()});
    return w.sizes(Dims{std::min(place, size)}, Dims{place < size ? place - size : kEnd});
  };
  const Index axis = stored.axis(static_cast<Index>(primitive.axis));
  const std::optional<SliceBounds>& given = primitive.bounds;
  const Value start = given ? w.sizes(Dims{given->start}) : bound(primitive.start);
  const Value end = given ? w.sizes(Dims{given->stop})
                          : bound(primitive.start + primitive.count * primitive.step);
  const Value axes = w.sizes(Dims{axis});
  const Value step = w.sizes(Dims{given ? given->step : primitive.step});
  return stored.node("Slice", {stored.x, start, end, axes, step}, e.type());
}

Value concat(const Concat& primitive, Export& e) {
  const Stored stored(e.w, e[0]);
  Values pieces;
  for (const Value& piece : e.inputs) pieces.push_back(stored.arranged(piece));
  return stored.node("Concat", pieces, e.type(),
                     Attributes().integer("axis", stored.axis(primitive.axis)));
}

Value softmax(const Softmax& primitive, Export& e) {
  const Stored stored(e.w, e[0]);
  return stored.node(primitive.log ? "LogSoftmax" : "Softmax", {stored.x}, e.type(),
                     Attributes().integer("axis", stored.axis(primitive.axis)));
}

/// Writes a node that reduces the axes of `stored.x` whose bits are set in `axes`.
Value reduced(const Stored& stored, const char* op, Inputs inputs, DType dtype, const Dims& axes,
              bool keep_dims, Attributes attributes) {
  const unsigned bits = axis_bits(axes);
  const Shape& shape = stored.x.shape();
  const Type type = {dtype, keep_dims ? with_unit_axes(shape, bits) : without_axes(shape, bits)};
  Dims order;
  for (const Index axis : stored.order) {
    const auto gone = std::ranges::count_if(axes, [&](Index other) { return other < axis; });
    if (keep_dims || (bits >> axis & 1U) == 0) order.push_back(keep_dims ? axis : axis - gone);
  }
  attributes.integer("keepdims", keep_dims ? 1 : 0);
  return stored.w.permute(stored.w.node(op, inputs, type, attributes), order);
}

Value reduce(const Reduce& primitive, Export& e) {
  constexpr const char* kNames[] = {"ReduceSum", "ReduceMean", "ReduceMax",
                                    "ReduceMin", "ReduceL2",   "ReduceProd"};
  const DType dtype = e.type().dtype;
  const Stored stored(e.w, e.w.cast(e[0], dtype));
  Dims axes;
  for (std::size_t axis = 0; axis < stored.order.size(); ++axis) {
    if ((primitive.axes >> axis & 1U) != 0) axes.push_back(stored.order[axis]);
  }
  if (axes.empty()) {
    const Value x = e.w.cast(e[0], dtype);
    return primitive.reduction == Reduction::l2 ? e.w.map(ElementOp::abs, x) : x;
  }
  return reduced(stored, kNames[static_cast<std::size_t>(primitive.reduction)],
                 {stored.x, e.w.sizes(axes)}, dtype, axes, primitive.keep_dims, {});
}

Value arg_max(const ArgMax& primitive, Export& e) {
  const Stored stored(e.w, e[0]);
  const Index axis = stored.axis(primitive.axis);
  return reduced(
      stored, primitive.smallest ? "ArgMin" : "ArgMax", {stored.x}, DType::int64, {axis},
      primitive.keep_dims,
      Attributes().integer("axis", axis).integer("select_last_index", primitive.last ? 1 : 0));
}

Value matmul(const MatMul& /*primitive*/, Export& e) {
  return e.w.node("MatMul", e.inputs, e.type());
}

Value panel_product(const PanelProduct& /*primitive*/, Export& e) {
  return e.w.node("MatMul", {e[0], joined_panels(e.w, e[1])}, e.type());
}

Value cumulative_sum(const CumSum& primitive, Export& e) {
  const Stored stored(e.w, e.w.cast(e[0], e.type().dtype));
  const Index axis = stored.axis(primitive.axis);
  return stored.node("CumSum", {stored.x, e.w.integer_list({&axis, 1}, {})}, e.type(),
                     Attributes()
                         .integer("exclusive", primitive.exclusive ? 1 : 0)
                         .integer("reverse", primitive.reverse ? 1 : 0));
}

Value gather(const Gather& primitive, Export& e) {
  constexpr const char* kNames[] = {"Gather", "GatherElements", "GatherND"};
  const bool is_batched = primitive.kind == Indexing::Kind::coordinates;
  return e.w.node(
      kNames[static_cast<std::size_t>(primitive.kind)], {e[0], e.w.cast(e[1], DType::int64)},
      e.type(),
      Attributes().integer(is_batched ? "batch_dims" : "axis", static_cast<Index>(primitive.axis)));
}

Value scatter(const Scatter& primitive, Export& e) {
  constexpr const char* kReductions[] = {"none", "add", "mul", "min", "max"};
  Attributes attributes;
  attributes.text("reduction", kReductions[static_cast<std::size_t>(primitive.reduction)]);
  const bool by_element = primitive.kind == Indexing::Kind::elements;
  if (by_element) {
    attributes.integer("axis", static_cast<Index>(primitive.axis));
  } else if (primitive.kind == Indexing::Kind::slices || primitive.axis != 0) {
    refuse_export("the gradient of a gather");
  }
  return e.w.node(by_element ? "ScatterElements" : "ScatterND",
                  {e[0], e.w.cast(e[1], DType::int64), e[2]}, e.type(), attributes);
}

Value top_k(const TopK& primitive, Export& e) {
  const Values found = e.w.node_all("TopK", {e[0], e.w.sizes({primitive.k})}, e.types,
                                    Attributes()
                                        .integer("axis", static_cast<Index>(primitive.axis))
                                        .integer("largest", primitive.largest ? 1 : 0));
  e.others.push_back(found[1]);
  return found[0];
}

constexpr ExportRule kAxisRules[] = {
    export_rule<Reshape, reshape>(),
    export_rule<Broadcast, broadcast>(),
    export_rule<Slice, slice>(),
    export_rule<Concat, concat>(),
    export_rule<Softmax, softmax>(),
    export_rule<Reduce, reduce>(),
    export_rule<ArgMax, arg_max>(),
    export_rule<MatMul, matmul>(),
    export_rule<CumSum, cumulative_sum>(),
    export_rule<Gather, gather>(),
    export_rule<Scatter, scatter>(),
    export_rule<TopK, top_k>(),
    export_rule<PanelProduct, panel_product>(),
};

}  // namespace

std::span<const ExportRule> axis_rules() { return kAxisRules; }

}  // namespace convkit::detail::onnx
