#include "math/quantize.h"

#include <array>
#include <cmath>

#include "core/copy.h"
#include "core/engine.h"

namespace convkit::detail {
namespace {

template <class T>
T* elements(const View& view, Index first) {
  return reinterpret_cast<T*>(view.data) + first;
}

bool has_no_gaps(const View& view) { return view.permuted(memory_order(view)).is_dense(); }

}  // namespace

bool lie_alike(const View& a, const View& b) {
  for (std::size_t i = 0; i < a.rank(); ++i) {
    if (a.shape[i] > 1 && a.strides[i] != b.strides[i]) return false;
  }
  return has_no_gaps(a);
}

void quantize(Engine& engine, const View& y, const View& x, float scale,
              const ByteRounding& rounding) {
  engine.parallel_ranges(x.size(), 0.5, [&](Index begin, Index end) {
    engine.kernels<QuantizeKernels>().quantize(elements<std::uint8_t>(y, begin),
                                               elements<float>(x, begin),
                                               static_cast<Offset>(end - begin), scale, rounding);
  });
}

void dequantize(Engine& engine, const View& y, const View& x, ByteCode code, float scale) {
  engine.parallel_ranges(x.size(), 0.25, [&](Index begin, Index end) {
    engine.kernels<QuantizeKernels>().dequantize(
        elements<float>(y, begin), elements<std::uint8_t>(x, begin),
        {1, static_cast<Offset>(end - begin)}, code, scale);
  });
}

void look_up(Engine& engine, const View& y, const View& x, const std::uint8_t* table) {
  engine.parallel_ranges(x.size(), 1, [&](Index begin, Index end) {
    engine.kernels<QuantizeKernels>().look_up(elements<std::uint8_t>(y, begin),
                                              elements<std::uint8_t>(x, begin),
                                              static_cast<Offset>(end - begin), table);
  });
}

void FloatRange::add(const Engine& engine, const float* first, const RowBlock& rows) noexcept {
  std::array<float, 2> own = {};
  engine.kernels<QuantizeKernels>().widen_range(own.data(), first, rows);
  for (float old = low_; own[0] < old && !low_.compare_exchange_weak(old, own[0]);) {
  }
  for (float old = high_;
       (own[1] > old || std::isnan(own[1])) && !high_.compare_exchange_weak(old, own[1]);) {
  }
}

void FloatRange::add(Engine& engine, const View& x) {
  const bool is_packed = has_no_gaps(x);
  const Temporary memory(engine, is_packed ? 0 : 4 * x.size());
  const View packed = is_packed ? x : View::dense(memory.data(), x.dtype, x.shape);
  if (!is_packed) copy(engine, packed, x);
  engine.parallel_ranges(x.size(), 0.15, [&](Index begin, Index end) {
    add(engine, elements<float>(packed, begin), {1, static_cast<Offset>(end - begin)});
  });
}

}  // namespace convkit::detail
