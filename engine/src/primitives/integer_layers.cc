#include "primitives/integer_layers.h"

#include <array>

#include "math/quantize.h"
#include "primitives/backward.h"
#include "primitives/prepared.h"
#include "primitives/quantize.h"
#include "primitives/reach.h"

namespace convkit::detail {
namespace {

using Result = Requantize::Result;

struct PackedIntegers final : Prepared, IntegerConvolution {
  using IntegerConvolution::IntegerConvolution;
};

template <class T>
const T* list_at(Views inputs, std::size_t place) {
  return inputs.has(place) ? reinterpret_cast<const T*>(inputs[place].data) : nullptr;
}

Requantize results_of(const IntegerConv& conv, Views inputs) {
  const bool has_scale = inputs.has(IntegerConv::kInputScale);
  const ByteRounding bounds = {static_cast<float>(conv.clamp.low),
                               static_cast<float>(conv.clamp.high)};
  return {.offsets = list_at<std::int32_t>(inputs, IntegerConv::kOffsets),
          .scales = list_at<float>(inputs, IntegerConv::kScales),
          .biases = list_at<float>(inputs, IntegerConv::kBiases),
          .input_scale = has_scale ? first_element(inputs[IntegerConv::kInputScale]) : 1,
          .output_scale = conv.first.scale,
          .result = conv.result,
          .first = conv.result == Result::floats ? bounds : conv.first.rounding(),
          .second = conv.second.rounding(),
          .own_factor = conv.first.scale / conv.second.scale,
          .other_factor = conv.other.scale / conv.second.scale,
          .other_code = code_of(conv.other.dtype, conv.other.zero_point),
          .table = list_at<std::uint8_t>(inputs, IntegerConv::kTable)};
}

}  // namespace

Types IntegerConv::resolve(Views inputs) {
  const View weight = as_floats(inputs[kWeight]);
  const Filter filter = spec.check_weight(weight);
  spec.window = spec.window_for(weight.shape, filter);
  geometry = spec.resolve(inputs[kInput].shape, weight.shape, filter);
  const std::array dtypes = {DType::int32, DType::float32, first.dtype, second.dtype};
  const DType dtype =
      inputs.has(kTable) ? inputs[kTable].dtype : dtypes[static_cast<std::size_t>(result)];
  if (result != Result::floats) return {{dtype, geometry.output}};
  return {{dtype, geometry.output}, {DType::float32, {2}}};
}

void IntegerConv::eval(Engine& engine, Views inputs, Views outputs) const {
  const ImageLayout& images = geometry.images;
  const View& x = inputs[kInput];
  const View& y = outputs[0];
  IntegerCall call = {geometry.window,
                      images.image(x),
                      code_of(x.dtype, static_cast<int>(first_element(inputs[kInputZero]))),
                      images.image(y),
                      inputs.has(kOther) ? images.image(inputs[kOther]) : View(),
                      results_of(*this, inputs),
                      first.dtype == DType::int8};
  FloatRange range;
  const auto run = [&](Epilogue steps, bool with_range) {
    const auto finish = [&](const Strip& strip) {
      if (steps) steps(strip);
      if (!with_range) return;
      range.add(engine, reinterpret_cast<const float*>(strip.data),
                {static_cast<Offset>(strip.pixels), static_cast<Offset>(strip.channels),
                 static_cast<Offset>(strip.stride)});
    };
    call.epilogue = steps || with_range ? Epilogue(finish) : Epilogue();
    with_adjacent_channels(engine, call, [&](const IntegerCall& own) { packed->run(engine, own); });
  };
  if (y.size() > 0 && !with_epilogue(engine, post_ops, geometry, DType::float32, inputs, kPostOps,
                                     [&](Epilogue steps) { run(steps, finds_range); })) {
    run({}, false);
    with_steps(post_ops, inputs, kPostOps,
               [&](std::span<Step> steps) { map(engine, y, y, steps); });
    if (finds_range) range.add(engine, y);
  }
  if (!finds_range) return;
  auto* const bounds = reinterpret_cast<float*>(outputs[1].data);
  bounds[0] = range.low();
  bounds[1] = range.high();
}

void IntegerConv::vjp(Backward& back) const { back.refuse(); }

std::shared_ptr<const Primitive> IntegerConv::prepare(PreparedCache& cache, Inputs inputs) const {
  const Inputs fixed = inputs.subspan(kInputZero, kTable - kInputZero);
  const IntegerConvolution::Settings settings = {spec.algorithm, spec.prefers_xnnpack,
                                                 result == Result::totals,
                                                 result == Result::bytes && are_constants(fixed)};
  const auto pack = [&] {
    const ViewsOf held(inputs);
    const Views views = held;
    const IntegerFilter filter = {{spec.arranged(views[kWeight])}, views[kWeightZeros]};
    return std::make_unique<PackedIntegers>(filter, settings);
  };
  IntegerConv prepared = *this;
  prepared.packed = std::static_pointer_cast<const PackedIntegers>(
      cache.find(*this, settings.has_fixed_scales ? fixed : Inputs(inputs.subspan(kWeight, 2)),
                 {static_cast<double>(result), first.scale, 1.0 * first.zero_point, 1.0 * first.low,
                  1.0 * first.high},
                 pack));
  return prepared.clone();
}

double IntegerConv::flops(Views inputs, const Shape& /*result*/) const {
  const Window& window = geometry.window;
  const Index pixels = window.transposed ? window.in_pixels() : window.out_pixels();
  return 2 * static_cast<double>(geometry.images.batch() * pixels) *
         static_cast<double>(inputs[kWeight].size());
}

bool IntegerConv::reach(ReachFinder& rows) const {
  rows.note(clamp.low, post_ops);
  for (const double number : {clamp.high, double{first.scale}, double{second.scale}})
    rows.reach.numbers.push_back(number);
  return rows.first_alone(kOther) && rows.slides(geometry) && rows.align(kOther);
}

void IntegerConv::eval_band(Engine& engine, const Band& band, Views inputs, Views outputs) {
  narrow_window(geometry, band, inputs, outputs);
  eval(engine, inputs, outputs);
}

Types IntegerPool::resolve(Views inputs) {
  const View floats = as_floats(inputs[0]);
  const View* const view = &floats;
  return {{to.dtype, pool.resolve({&view, 1})[0].shape}};
}

void IntegerPool::eval(Engine& engine, Views inputs, Views outputs) const {
  const auto& [images, window, shape] = pool.geometry;
  const IntegerCall call = {.window = window,
                            .x = images.image(inputs[0]),
                            .code = code_of(from.dtype, from.zero_point),
                            .y = images.image(outputs[0]),
                            .results = {.input_scale = from.scale,
                                        .output_scale = to.scale,
                                        .result = Result::bytes,
                                        .first = to.rounding()}};
  const bool keeps_bytes =
      from == to && pool.quantized() == QuantizedRule::compares && window.taps() <= kListLength;
  engine.last_was_integer = true;
  with_adjacent_channels(engine, call, [&](const IntegerCall& own) {
    keeps_bytes ? pool_largest_bytes(engine, own) : pool_integers(engine, pool.pooling, own);
  });
}

void IntegerPool::vjp(Backward& back) const { back.refuse(); }

void IntegerPool::eval_band(Engine& engine, const Band& band, Views inputs, Views outputs) {
  pool.narrow(band, inputs, outputs);
  eval(engine, inputs, outputs);
}

Types IntegerArithmetic::infer(Views inputs) const { return {{to.dtype, inputs[0].shape}}; }

void IntegerArithmetic::eval(Engine& engine, Views inputs, Views outputs) const {
  const View& y = outputs[0];
  const Quantization other = second.value_or(Quantization());
  const CombineBytes job = {
      .multiplies = op == ElementOp::mul,
      .b_is_float = !second,
      .a = {.code = code_of(first.dtype, first.zero_point), .scale = first.scale},
      .b = {.code = code_of(other.dtype, other.zero_point), .scale = other.scale},
      .scale = to.scale,
      .rounding = to.rounding()};
  if (combine_rows(engine, job, y, inputs[0], inputs[1].broadcast(y.shape))) return;
  const Temporary memory(engine, 4 * inputs[1].size());
  const View floats = View::dense(memory.data(), DType::float32, inputs[1].shape);
  const Step dequantizes[] = {{ElementOp::sub, 1.0 * other.zero_point},
                              {ElementOp::mul, other.scale}};
  map(engine, floats, inputs[1], dequantizes);
  const Step steps[] = {{ElementOp::sub, 1.0 * first.zero_point},
                        {ElementOp::mul, first.scale},
                        {op, floats},
                        {ElementOp::quantize, to.scale, 1.0 * to.zero_point},
                        {ElementOp::clamp, 1.0 * to.low, 1.0 * to.high}};
  map(engine, y, inputs[0], steps);
}

void IntegerArithmetic::vjp(Backward& back) const { back.refuse(); }

bool IntegerArithmetic::reach(ReachFinder& rows) const { return rows.broadcasts(); }

}  // namespace convkit::detail
