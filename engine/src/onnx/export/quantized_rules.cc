// Writes quantised tensors and weights as ONNX's own operators, so that they stay 8-bit in a file.
#include <algorithm>

#include "math/map.h"
#include "onnx/export/writer.h"
#include "primitives/copy.h"
#include "primitives/quantized_weight.h"

namespace convkit::detail::onnx {
namespace {

using Op = ElementOp;

bool is_per_tensor(const Export& e) {
  return is_8_bit(e[2].dtype()) && e[1].shape().empty() && e[2].shape().empty();
}

/// Plain arithmetic holds for any axes and widths, which this opset's operators do not.
Value write_quantize(const Quantize& primitive, Export& e) {
  if (is_per_tensor(e) && primitive.high - primitive.low == 255) {
    const Stored x(e.w, e[0]);
    return x.node("QuantizeLinear", {x.x, e[1], e[2]}, e.type());
  }
  const Value steps = e.w.map(Op::quantize, e[0], e[1], e.w.cast(e[2], DType::float32));
  const Value held = e.w.map(Op::clamp, steps, primitive.low, primitive.high);
  return e.w.apply(Cast(e.type().dtype, true), {held});
}

Value write_dequantize(const Dequantize& /*primitive*/, Export& e) {
  Writer& w = e.w;
  if (is_per_tensor(e) && e[0].dtype() == e[2].dtype()) {
    const Stored x(w, e[0]);
    return x.node("DequantizeLinear", {x.x, e[1], e[2]}, e.type());
  }
  const Value steps = w.map(Op::sub, w.cast(e[0], DType::float32), w.cast(e[2], DType::float32));
  return w.map(Op::mul, steps, e[1]);
}

Value quantize_dynamically(const QuantizeDynamically& /*primitive*/, Export& e) {
  const Values results = e.w.node_all("DynamicQuantizeLinear", {e[0]}, e.types, {});
  e.others = {results[1], results[2]};
  return results[0];
}

Value dequantize_weight(const DequantizeWeight& primitive, Export& e) {
  Writer& w = e.w;
  const Value levels = primitive.levels(w, e[0]);
  const Shape lists = primitive.block != 0 ? Shape() : broadcast_shapes(e[1].shape(), e[2].shape());
  const auto longest = std::ranges::max_element(lists);
  if (primitive.block == 0 && (lists.empty() || *longest == element_count(lists))) {
    const bool is_one = element_count(lists) == 1;
    const auto flat = [&](const Value& list) {
      return w.reshape(w.broadcast(list, lists), is_one ? Shape() : Shape{*longest});
    };
    const Index axis = is_one ? 0 : std::ssize(primitive.shape) - (lists.end() - longest);
    return w.node("DequantizeLinear", {levels, flat(e[1]), flat(e[2])}, e.type(),
                  Attributes().integer("axis", axis));
  }
  // As initializers, the parts are not folded into floats.
  const auto stored = [&](const Value& part) {
    return w.add({.type = {part.dtype(), part.shape()}, .constant = part});
  };
  DequantizeWeight unpacked = primitive;
  unpacked.bits = 8;
  return dequantize(w, unpacked.spread(w, {stored(levels), stored(e[1]), stored(e[2])}));
}

constexpr ExportRule kQuantizedRules[] = {
    export_rule<Quantize, write_quantize>(),
    export_rule<Dequantize, write_dequantize>(),
    export_rule<QuantizeDynamically, quantize_dynamically>(),
    export_rule<DequantizeWeight, dequantize_weight>(),
};

}  // namespace

std::span<const ExportRule> quantized_rules() { return kQuantizedRules; }

}  // namespace convkit::detail::onnx
