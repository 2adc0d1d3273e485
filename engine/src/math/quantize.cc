#include "math/quantize.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/axes.h"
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

bool combine_rows(Engine& engine, const CombineBytes& job, const View& y, const View& a,
                  const View& b) {
  const auto& kernels = engine.kernels<QuantizeKernels>();
  const Dims order = memory_order(y);
  if (order.empty()) return false;
  // The rows are as long as all three views allow, up to a piece that fits the L1 cache.
  for (std::size_t inner = 0; inner < order.size(); ++inner) {
    const Shape sizes = y.permuted(order).shape;
    const Index columns = element_count(part(sizes, inner));
    if (columns > 8192 && inner + 1 < order.size()) continue;
    const Index images = inner > 1 ? sizes[0] : 1;
    const Shape shape = {images, y.size() / images / columns, columns};
    const std::array views = {y.permuted(order).reshaped(shape), a.permuted(order).reshaped(shape),
                              b.permuted(order).reshaped(shape)};
    const auto is_rows = [](const std::optional<View>& view) {
      return view && view->strides[2] == 1;
    };
    if (columns < kernels.lanes || !std::ranges::all_of(views, is_rows)) continue;
    for (Index image = 0; image < images; ++image) {
      engine.parallel_ranges(
          shape[1], 0.6 * static_cast<double>(columns), [&](Index begin, Index end) {
            const auto locate = [&](const View& view, Offset& stride) {
              stride = static_cast<Offset>(view.strides[1]);
              return view.at(image * view.strides[0] + begin * view.strides[1]);
            };
            CombineBytes rows = job;
            rows.y = reinterpret_cast<std::uint8_t*>(locate(*views[0], rows.y_stride));
            rows.a.data = locate(*views[1], rows.a.stride);
            rows.b.data = locate(*views[2], rows.b.stride);
            rows.rows = static_cast<Offset>(end - begin);
            rows.columns = static_cast<Offset>(columns);
            kernels.combine(rows);
          });
    }
    return true;
  }
  return false;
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
