#include "kernels/depthwise_rows.h"

#include "kernels/vec.h"

namespace convkit::detail {
namespace {

using V = Vec<float>;

/// Addresses are numbers here, because those of the padding lie outside the image.
CONVKIT_INLINE float* at_address(std::uintptr_t address) {
  return reinterpret_cast<float*>(address);  // NOLINT(performance-no-int-to-ptr)
}
CONVKIT_INLINE std::uintptr_t in_bytes(Offset elements) {
  return static_cast<std::uintptr_t>(elements) * sizeof(float);
}

/// Adds the input columns `[begin, end)` of one line, from `Column` on, to the sums that read them.
template <int Taps, int Stride, int Pixels, int Column = 0>
CONVKIT_INLINE void add_columns(V (&sums)[Pixels], const V (&w)[Taps], std::uintptr_t x,
                                std::uintptr_t step, Offset begin, Offset end) {
  if constexpr (Column < (Pixels - 1) * Stride + Taps) {
    if (__builtin_expect(Column >= end, 0)) return;
    if (Column >= Taps - 1 || __builtin_expect(Column >= begin, 1)) {
      const V input = load<V>(at_address(x));
      for_tile<Pixels, 1>([&](int p, int) __attribute__((always_inline)) {
        const int tap = Column - p * Stride;
        if (tap >= 0 && tap < Taps) sums[p] = mul_add(input, w[tap], sums[p]);
      });
    }
    add_columns<Taps, Stride, Pixels, Column + 1>(sums, w, x + step, step, begin, end);
  }
}

template <int Pixels, int Pixel = 0>
CONVKIT_INLINE void store_pixels(const V (&sums)[Pixels], std::uintptr_t y, std::uintptr_t step,
                                 Offset count, V low, V high) {
  store(at_address(y), min(max(sums[Pixel], low), high));
  if constexpr (Pixel + 1 < Pixels) {
    if (__builtin_expect(Pixel + 1 < count, 1))
      store_pixels<Pixels, Pixel + 1>(sums, y + step, step, count, low, high);
  }
}

/// A microtile is up to `Pixels` neighbouring outputs of one vector of channels. The last vector
/// overlaps the one before it.
template <int Taps, int Stride, int Pixels>
void convolve_rows(const DepthwiseRows& job) {
  const std::uintptr_t x_step = in_bytes(job.x_step);
  const Offset last = job.channels - kLanes<float>;
  for (Offset row = 0; row < job.rows; ++row) {
    for (Offset pixel = 0; pixel < job.pixels; pixel += Pixels) {
      const Offset count = lesser<Offset>(Pixels, job.pixels - pixel);
      const Offset start = job.first + pixel * Stride;
      const Offset end = lesser((count - 1) * Stride + Taps, job.columns - start);
      const std::uintptr_t x = reinterpret_cast<std::uintptr_t>(job.x) + in_bytes(job.x_rows[row]) +
                               static_cast<std::uintptr_t>(start) * x_step;
      float* const y = job.y + job.y_rows[row] + pixel * job.y_step;
      CONVKIT_NO_UNROLL
      for (Offset next = 0; next < job.channels; next += kLanes<float>) {
        const Offset c = lesser(next, last);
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
          add_columns<Taps, Stride>(sums, w, x + in_bytes(job.x_lines[line] + c), x_step, -start,
                                    end);
        }
        store_pixels(sums, reinterpret_cast<std::uintptr_t>(y + c), in_bytes(job.y_step), count,
                     splat<V>(job.low), splat<V>(job.high));
      }
    }
  }
}

}  // namespace

// The sums, one line's weights and an input must fit 14 registers.
template <>
const DepthwiseRowKernels& kernel_table<DepthwiseRowKernels, CONVKIT_ISA_VARIANT>() {
  static constexpr DepthwiseRowKernels kTable = {
      kLanes<float>,
      {{{}, {}, {}, convolve_rows<3, 1, 8>, {}, convolve_rows<5, 1, 7>, {}, convolve_rows<7, 1, 6>},
       {{}, {}, {}, convolve_rows<3, 2, 8>, {}, convolve_rows<5, 2, 7>}}};
  return kTable;
}

}  // namespace convkit::detail
