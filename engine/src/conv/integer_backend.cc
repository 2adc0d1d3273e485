#include "conv/integer_backend.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/copy.h"
#include "window/backend.h"

namespace convkit::detail {
namespace {

/// Turns uint8 into the int8 that lie 128 lower, and back. The two may be the same.
void flip_signs(Engine& engine, std::byte* to, const std::byte* from, Index count) {
  engine.parallel_ranges(count, 0.1, [=](Index begin, Index end) {
    using Bytes [[gnu::vector_size(16)]] = std::uint8_t;
    for (; begin + 16 <= end; begin += 16) {
      Bytes some;
      std::memcpy(&some, from + begin, sizeof some);
      some ^= 0x80;
      std::memcpy(to + begin, &some, sizeof some);
    }
    for (; begin < end; ++begin) to[begin] = from[begin] ^ std::byte{0x80};
  });
}

}  // namespace

std::unique_ptr<Convolver> pack_for_backend(Engine& engine, const IntegerFilter& given,
                                            const IntegerCall& call) {
  const Filter& filter = given.filter;
  const Requantize& results = call.results;
  const int shift = call.rounds_to_signed ? 0 : 128;
  const int zero = results.first.zero_point - shift;
  QuantizedScales scales = {.input_zero = call.code.zero - 128,
                            .input_scale = results.input_scale,
                            .output_zero = zero,
                            .output_scale = results.output_scale,
                            .low = static_cast<int>(results.first.low) + zero,
                            .high = static_cast<int>(results.first.high) + zero};
  if (filter.weight.dtype != DType::int8 || scales.low >= scales.high ||
      !std::isnormal(scales.input_scale) || scales.input_scale < 0) {
    return nullptr;
  }
  const auto* const zero_points = reinterpret_cast<const std::int32_t*>(given.zero_points.data);
  for (Index i = 0; i < filter.groups() * filter.outputs(); ++i) {
    const float scale = results.scales != nullptr ? results.scales[i] : 1;
    const float factor = scale * scales.input_scale / scales.output_scale;
    const bool has_real_bias = results.biases != nullptr && results.biases[i] != 0;
    const bool is_moderate = std::isnormal(scale) && factor >= 0x1p-32F && factor < 256;
    if (zero_points[i] != 0 || has_real_bias || !is_moderate) return nullptr;
    scales.weight_scales.push_back(scale);
    scales.biases.push_back(results.offsets != nullptr ? results.offsets[i] : 0);
  }
  // On Arm, it adds two products in 16 bits, which a weight of -128 can overflow.
  const Temporary memory(engine, filter.weight.size());
  copy(engine, View::dense(memory.data(), DType::int8, filter.weight.shape), filter.weight);
  if (std::count(memory.data(), memory.data() + filter.weight.size(), std::byte{0x80}) > 0)
    return nullptr;
  return engine.backend()->pack(filter, std::move(scales));
}

void run_on_backend(Engine& engine, const Convolver& packed, const IntegerCall& call) {
  const bool copies_x = call.x.foreign || !call.x.is_dense();
  const bool flips_x = call.x.dtype == DType::uint8;
  const bool copies_y = call.y.foreign || !call.y.is_dense();
  const Temporary x_memory(engine, copies_x || flips_x ? call.x.size() : 0);
  const Temporary y_memory(engine, copies_y ? call.y.size() : 0);
  const View x =
      View::dense(copies_x || flips_x ? x_memory.data() : call.x.data, DType::int8, call.x.shape);
  const View y = View::dense(copies_y ? y_memory.data() : call.y.data, DType::int8, call.y.shape);
  if (copies_x) copy(engine, View::dense(x.data, call.x.dtype, x.shape), call.x);
  if (flips_x) flip_signs(engine, x.data, copies_x ? x.data : call.x.data, x.size());
  packed.run(engine, call.window, x, y, {});
  if (!call.rounds_to_signed) flip_signs(engine, y.data, y.data, y.size());
  if (call.results.table != nullptr) {
    engine.parallel_ranges(y.size(), 1, [&](Index begin, Index end) {
      auto* const bytes = reinterpret_cast<std::uint8_t*>(y.at(begin));
      engine.kernels<QuantizeKernels>().look_up(bytes, bytes, static_cast<Offset>(end - begin),
                                                call.results.table);
    });
  }
  if (copies_y) copy(engine, call.y, View::dense(y.data, call.y.dtype, y.shape));
}

}  // namespace convkit::detail
