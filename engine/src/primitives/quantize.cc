#include "primitives/quantize.h"

#include <algorithm>
#include <cmath>

#include "core/copy.h"
#include "core/tensor_state.h"
#include "primitives/backward.h"
#include "primitives/conv.h"
#include "primitives/eager.h"
#include "primitives/matmul.h"
#include "primitives/reach.h"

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

}  // namespace

Quantize::Quantize(DType dtype, int bits)
    : low(dtype == DType::int8 || dtype == DType::int16 ? -(1 << (bits - 1)) : 0),
      high(low + (1 << bits) - 1) {}

Types Quantize::infer(Views inputs) const { return checked_result(inputs, inputs[2].dtype); }

void Quantize::eval(Engine& engine, Views inputs, Views outputs) const {
  const Step steps[] = {{Op::quantize, inputs[1], inputs[2]}, {Op::clamp, low, high}};
  map(engine, outputs[0], inputs[0], steps);
}

void Quantize::vjp(Backward& back) const { back.refuse(); }

Types Dequantize::infer(Views inputs) const { return checked_result(inputs, DType::float32); }

void Dequantize::eval(Engine& engine, Views inputs, Views outputs) const {
  const Step steps[] = {{Op::sub, inputs[2]}, {Op::mul, inputs[1]}};
  map(engine, outputs[0], inputs[0], steps);
}

void Dequantize::vjp(Backward& back) const { back.refuse(); }

Value dequantize(Builder& b, const Quantized& quantized) {
  return b.apply(Dequantize(), {quantized.x, quantized.scale, quantized.zero_point});
}

Types ChooseQuantization::infer(Views /*inputs*/) const {
  return {{DType::float32}, {DType::uint8}};
}

void ChooseQuantization::eval(Engine& engine, Views inputs, Views outputs) const {
  const View& x = inputs[0];
  const auto extreme = [&](Reduction reduction) {
    float value = 0;
    reduce(engine, reduction, View::dense(&value, DType::float32, repeated(x.rank(), 1)), x);
    return value;
  };
  const float low = std::min(extreme(Reduction::min), 0.0F);
  const float high = std::max(extreme(Reduction::max), 0.0F);
  const float scale = low == high ? 1 : (high - low) / 255;
  fill(engine, outputs[0], scale);
  fill(engine, outputs[1], std::nearbyint(-low / scale));
}

void ChooseQuantization::vjp(Backward& back) const { back.refuse(); }

Types IntegerProduct::infer(Views inputs) const {
  return {{DType::int32, (conv ? Conv(*conv).infer(inputs) : MatMul().infer(inputs))[0].shape}};
}

// A plan replaces this primitive, so only constants and eager calls come here.
void IntegerProduct::eval(Engine& engine, Views inputs, Views outputs) const {
  Eager b(engine);
  const Value x = copy_of(engine, inputs[0], DType::float32);
  const Value weight = copy_of(engine, inputs[1], DType::float32);
  copy(engine, outputs[0], view_of(exactly(b, x, weight)));
}

void IntegerProduct::vjp(Backward& back) const { back.refuse(); }

Value IntegerProduct::in_floats(Builder& b, const Value& x, const Value& weight) const {
  return conv ? b.apply(Conv(*conv), {x, weight}) : b.matmul(x, weight);
}

Value IntegerProduct::exactly(Builder& b, const Value& x, const Value& weight) const {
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
