#include "primitives/quantize.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/copy.h"
#include "core/tensor_state.h"
#include "math/quantize.h"
#include "primitives/backward.h"
#include "primitives/conv.h"
#include "primitives/eager.h"
#include "primitives/matmul.h"
#include "primitives/reach.h"
#include "window/integer_call.h"

namespace convkit::detail {
namespace {

using Op = ElementOp;

Types checked_result(Views inputs, DType dtype) {
  const Shape& shape = inputs[0].shape;
  for (const std::size_t place : {1U, 2U}) {
    if (broadcast_shapes(shape, inputs[place].shape) != shape) {
      fail("a scale or zero point of {} does not suit {}", {inputs[place].shape, shape});
    }
  }
  return {{dtype, shape}};
}

/// Whether the kernels for one scale serve a conversion between these views.
bool is_plain(Views inputs, const View& integers, const View& y) {
  return is_8_bit(integers.dtype) && inputs[2].dtype == integers.dtype && inputs[1].size() == 1 &&
         inputs[2].size() == 1 && lie_alike(inputs[0], y);
}

}  // namespace

float first_element(const View& view) {
  if (view.dtype == DType::float32) return *reinterpret_cast<const float*>(view.data);
  const ByteCode code = code_of(view.dtype, 0);
  return static_cast<float>((std::to_integer<int>(*view.data) ^ code.flip) - code.zero);
}

View as_floats(const View& view) { return {nullptr, DType::float32, view.shape, view.strides}; }

void Quantization::clamp(const Clamp& bounds) {
  const auto level = [&](double bound) {
    const float steps = std::nearbyint(static_cast<float>(bound) / scale);
    return static_cast<int>(std::clamp<double>(double{steps} + zero_point, low, high));
  };
  const int lowest = level(bounds.low);
  high = level(bounds.high);
  low = lowest;
}

ByteRounding Quantization::rounding() const {
  return {static_cast<float>(low - zero_point), static_cast<float>(high - zero_point), zero_point};
}

Quantize::Quantize(DType dtype, int bits)
    : low(dtype == DType::int8 || dtype == DType::int16 ? -(1 << (bits - 1)) : 0),
      high(low + (1 << bits) - 1) {}

Types Quantize::infer(Views inputs) const { return checked_result(inputs, inputs[2].dtype); }

void Quantize::eval(Engine& engine, Views inputs, Views outputs) const {
  if (is_plain(inputs, outputs[0], outputs[0])) {
    const float zero = first_element(inputs[2]);
    return quantize(
        engine, outputs[0], inputs[0], first_element(inputs[1]),
        {static_cast<float>(low) - zero, static_cast<float>(high) - zero, static_cast<int>(zero)});
  }
  const Step steps[] = {{Op::quantize, inputs[1], inputs[2]}, {Op::clamp, low, high}};
  map(engine, outputs[0], inputs[0], steps);
}

void Quantize::vjp(Backward& back) const { back.refuse(); }

Types Dequantize::infer(Views inputs) const { return checked_result(inputs, DType::float32); }

void Dequantize::eval(Engine& engine, Views inputs, Views outputs) const {
  if (is_plain(inputs, inputs[0], outputs[0])) {
    const ByteCode code = code_of(inputs[0].dtype, static_cast<int>(first_element(inputs[2])));
    return dequantize(engine, outputs[0], inputs[0], code, first_element(inputs[1]));
  }
  const Step steps[] = {{Op::sub, inputs[2]}, {Op::mul, inputs[1]}};
  map(engine, outputs[0], inputs[0], steps);
}

void Dequantize::vjp(Backward& back) const { back.refuse(); }

Value dequantize(Builder& b, const Quantized& quantized) {
  return b.apply(Dequantize(), {quantized.x, quantized.scale, quantized.zero_point});
}

Types QuantizeDynamically::infer(Views inputs) const {
  return {{DType::uint8, inputs[0].shape}, {DType::float32}, {DType::uint8}};
}

void QuantizeDynamically::eval(Engine& engine, Views inputs, Views outputs) const {
  FloatRange range;
  range.add(engine, inputs[inputs.has(1) ? 1 : 0]);
  const float scale = range.low() == range.high() ? 1 : (range.high() - range.low()) / 255;
  fill(engine, outputs[1], scale);
  fill(engine, outputs[2], std::nearbyint(-range.low() / scale));
  const std::array views = {&inputs[0], &outputs[1], &outputs[2]};
  Quantize(DType::uint8, 8).eval(engine, {views.data(), views.size()}, outputs);
}

void QuantizeDynamically::vjp(Backward& back) const { back.refuse(); }

Types LookUp::infer(Views inputs) const { return {{inputs[1].dtype, inputs[0].shape}}; }

void LookUp::eval(Engine& engine, Views inputs, Views outputs) const {
  const View& x = inputs[0];
  const View& y = outputs[0];
  const auto* const table = reinterpret_cast<const std::uint8_t*>(inputs[1].data);
  if (lie_alike(x, y)) return look_up(engine, y, x, table);
  const Temporary memory(engine, x.size());
  const Dims order = memory_order(y);
  const View packed = View::dense(memory.data(), x.dtype, y.permuted(order).shape);
  copy(engine, packed, x.permuted(order));
  look_up(engine, packed, packed, table);
  copy(engine, y.permuted(order), View::dense(memory.data(), y.dtype, packed.shape));
}

void LookUp::vjp(Backward& back) const { back.refuse(); }

bool LookUp::reach(ReachFinder& /*rows*/) const { return true; }

Types IntegerProduct::infer(Views inputs) const {
  for (const std::size_t place : {0U, 1U}) {
    const Shape& shape = inputs[place].shape;
    if (broadcast_shapes(shape, inputs[place + 2].shape) != shape)
      fail("a scale or zero point of {} does not suit {}", {inputs[place + 2].shape, shape});
  }
  const View x = as_floats(inputs[0]);
  const View weight = as_floats(inputs[1]);
  const std::array views = {&x, &weight};
  const Views floats(views.data(), views.size());
  return {{DType::int32, (conv ? Conv(*conv).infer(floats) : MatMul().infer(floats))[0].shape}};
}

// A plan replaces this primitive, so only constants and eager calls come here.
void IntegerProduct::eval(Engine& engine, Views inputs, Views outputs) const {
  Eager b(engine);
  Values operands;
  for (std::size_t i = 0; i < inputs.size(); ++i)
    operands.push_back(copy_of(engine, inputs[i], inputs[i].dtype));
  copy(engine, outputs[0], view_of(exactly(b, operands)));
}

void IntegerProduct::vjp(Backward& back) const { back.refuse(); }

Value IntegerProduct::in_floats(Builder& b, const Value& x, const Value& weight) const {
  return conv ? b.apply(Conv(*conv), {x, weight}) : b.matmul(x, weight);
}

Value IntegerProduct::exactly(Builder& b, Inputs inputs) const {
  const Value one = b.filled(1, DType::float32, {});
  const Value x = dequantize(b, {inputs[0], one, inputs[2]});
  const Value weight = dequantize(b, {inputs[1], one, inputs[3]});
  // Float32 holds every whole number up to 2^24, but Winograd's transforms make fractions.
  constexpr Index kMostFloat32Terms = (1 << 24) / (255 * 255);
  IntegerProduct direct = *this;
  if (direct.conv) direct.conv->algorithm = Algorithm::direct;
  const Index terms = conv ? element_count(part(weight.shape(), 1)) : x.shape().back();
  if (terms <= kMostFloat32Terms) return b.cast(direct.in_floats(b, x, weight), DType::int32);
  const Value sums = direct.in_floats(b, b.cast(x, DType::float64), b.cast(weight, DType::float64));
  // A chain on integers wraps around, where a cast saturates.
  const MapStep unchanged;
  return b.map_chain(b.cast(sums, DType::int64), {&unchanged, 1}, DType::int32);
}

bool Quantize::reach(ReachFinder& rows) const { return rows.broadcasts(); }

bool Dequantize::reach(ReachFinder& rows) const { return rows.broadcasts(); }

}  // namespace convkit::detail
