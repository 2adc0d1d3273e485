#include "kernels/depthwise_rows.h"

#include "kernels/integer_vec.h"

namespace convkit::detail {
namespace {

using V = Vec<float>;

/// Addresses are numbers here, because those of the padding lie outside the image.
template <class T>
CONVKIT_INLINE T* at_address(std::uintptr_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}
template <class T>
CONVKIT_INLINE std::uintptr_t in_bytes(Offset elements) {
  return static_cast<std::uintptr_t>(elements) * sizeof(T);
}

struct FloatReader {
  using Element = float;
  explicit FloatReader(ByteCode /*unused*/) {}
  CONVKIT_INLINE V operator()(const float* from) const { return load<V>(from); }
};

/// Adds the input columns `[begin, end)` of one line, from `Column` on, to the sums that read them.
/// A `Whole` microtile has all its columns, and tests none.
template <int Taps, int Stride, bool Whole, int Column, int Pixels, class Reader>
CONVKIT_INLINE void add_columns(V (&sums)[Pixels], const V (&w)[Taps], const Reader& read,
                                std::uintptr_t x, std::uintptr_t step, Offset begin, Offset end) {
  if constexpr (Column < (Pixels - 1) * Stride + Taps) {
    if (!Whole && __builtin_expect(Column >= end, 0)) return;
    if (Whole || Column >= Taps - 1 || __builtin_expect(Column >= begin, 1)) {
      const V input = read(at_address<typename Reader::Element>(x));
      for_tile<Pixels, 1>([&](int p, int) __attribute__((always_inline)) {
        const int tap = Column - p * Stride;
        if (tap >= 0 && tap < Taps) sums[p] = mul_add(input, w[tap], sums[p]);
      });
    }
    add_columns<Taps, Stride, Whole, Column + 1>(sums, w, read, x + step, step, begin, end);
  }
}

template <bool Whole, int Pixels, int Pixel = 0>
CONVKIT_INLINE void store_pixels(const V (&sums)[Pixels], std::uintptr_t y, std::uintptr_t step,
                                 Offset count) {
  store(at_address<float>(y), sums[Pixel]);
  if constexpr (Pixel + 1 < Pixels) {
    if (Whole || __builtin_expect(Pixel + 1 < count, 1))
      store_pixels<Whole, Pixels, Pixel + 1>(sums, y + step, step, count);
  }
}

/// Computes `count` neighbouring outputs, one vector of channels at a time. The last vector
/// overlaps the one before it. `x` is the address of the first output's first column.
template <int Taps, int Stride, int Pixels, bool Whole, class Reader>
CONVKIT_INLINE void convolve_pixels(const DepthwiseRows& job, const Reader& read, std::uintptr_t x,
                                    float* y, Offset count, Offset begin, Offset end) {
  using X = typename Reader::Element;
  CONVKIT_NO_UNROLL
  for (Offset next = 0; next < job.channels; next += kLanes<float>) {
    const Offset c = lesser(next, job.channels - kLanes<float>);
    V sums[Pixels];
    const V bias = load<V>(job.bias + c);
    for_tile<Pixels, 1>([&](int p, int) { sums[p] = bias; });
    CONVKIT_NO_UNROLL
    for (Offset line = 0; line < job.lines; ++line) {
      V w[Taps];
      const float* weight = job.w + job.w_lines[line] + c;
      for_tile<Taps, 1>([&](int t, int) {
        w[t] = load<V>(weight);
        if (t + 1 < Taps) weight += job.w_step;
      });
      add_columns<Taps, Stride, Whole, 0>(sums, w, read, x + in_bytes<X>(job.x_lines[line] + c),
                                          in_bytes<X>(job.x_step), begin, end);
    }
    if (job.low > -kInfinity<float>)
      for_tile<Pixels, 1>([&](int p, int) { sums[p] = max(sums[p], splat<V>(job.low)); });
    if (job.high < kInfinity<float>)
      for_tile<Pixels, 1>([&](int p, int) { sums[p] = min(sums[p], splat<V>(job.high)); });
    store_pixels<Whole>(sums, reinterpret_cast<std::uintptr_t>(y + c), in_bytes<float>(job.y_step),
                        count);
  }
}

/// A microtile is up to `Pixels` neighbouring outputs of one vector of channels.
template <class Reader, int Taps, int Stride, int Pixels>
void convolve_rows(const DepthwiseRows& given) {
  using X = typename Reader::Element;
  constexpr Offset kColumns = (Pixels - 1) * Stride + Taps;
  const DepthwiseRows job = given;
  const Reader read(job.code);
  for (Offset row = 0; row < job.rows; ++row) {
    for (Offset pixel = 0; pixel < job.pixels; pixel += Pixels) {
      const Offset count = lesser<Offset>(Pixels, job.pixels - pixel);
      const Offset start = job.first + pixel * Stride;
      const Offset end = lesser((count - 1) * Stride + Taps, job.columns - start);
      const std::uintptr_t x = reinterpret_cast<std::uintptr_t>(job.x) +
                               in_bytes<X>(job.x_rows[row]) +
                               static_cast<std::uintptr_t>(start) * in_bytes<X>(job.x_step);
      float* const y = job.y + job.y_rows[row] + pixel * job.y_step;
      // With more taps or a stride, the tests are hidden behind the arithmetic or the loads.
      if (Taps == 3 && Stride == 1 && start >= 0 && end == kColumns) {
        convolve_pixels<Taps, Stride, Pixels, true>(job, read, x, y, count, 0, end);
      } else {
        convolve_pixels<Taps, Stride, Pixels, false>(job, read, x, y, count, -start, end);
      }
    }
  }
}

// The sums, one line's weights and an input must fit 14 registers.
template <class Reader>
constexpr DepthwiseRowKernels::Table table_for() {
  return {{{{},
            {},
            {},
            convolve_rows<Reader, 3, 1, 8>,
            {},
            convolve_rows<Reader, 5, 1, 7>,
            {},
            convolve_rows<Reader, 7, 1, 6>},
           {{}, {}, {}, convolve_rows<Reader, 3, 2, 8>, {}, convolve_rows<Reader, 5, 2, 7>}}};
}

/// Vectors of 128 bits take several instructions to widen bytes, so a pass does that beforehand.
template <int Lanes>
constexpr DepthwiseRowKernels::Table table_for_bytes() {
  if constexpr (Lanes > 4) {
    return table_for<LevelReader>();
  } else {
    return {};
  }
}

}  // namespace

template <>
const DepthwiseRowKernels& kernel_table<DepthwiseRowKernels, CONVKIT_ISA_VARIANT>() {
  static constexpr DepthwiseRowKernels kTable = {kLanes<float>, table_for<FloatReader>(),
                                                 table_for_bytes<kLanes<float>>()};
  return kTable;
}

}  // namespace convkit::detail
