// A piece is covered by the widest vector that fits it, the last one overlapping its neighbour.
#include "kernels/resample.h"

#include "kernels/vec.h"

namespace convkit::detail {
namespace {

template <int Bytes>
void pick(const ResampleLine& given) {
  if constexpr (Bytes > 1) {
    if (given.length < Bytes) return pick<Bytes / 2>(given);
  }
  const ResampleLine line = given;
  const Offset last = line.length - Bytes;
  for (Offset j = 0; j < line.pieces; ++j) {
    char* to = static_cast<char*>(line.y) + j * line.y_step;
    const char* from = static_cast<const char*>(line.x) + line.sources[j] * line.x_step;
    for (Offset i = 0; i < last; i += Bytes) {
      __builtin_memcpy(to + i, from + i, Bytes);
      if constexpr (Bytes < isa::kVectorBytes) break;
    }
    __builtin_memcpy(to + last, from + last, Bytes);
  }
}

template <class T, int N>
void blend(const ResampleLine& given) {
  if constexpr (N > 1) {
    constexpr int kNarrower = N * sizeof(T) > 16 ? 16 / sizeof(T) : 1;
    if (given.length < N) return blend<T, kNarrower>(given);
  }
  using V = Vec<T, N>;
  const ResampleLine line = given;
  const T* x = static_cast<const T*>(line.x);
  const T* weights = static_cast<const T*>(line.weights);
  for (Offset j = 0; j < line.pieces; ++j) {
    T* y = static_cast<T*>(line.y) + j * line.y_step;
    const Offset first = line.starts[j];
    const Offset end = line.starts[j + 1];
    if (end - first == 2) {
      const T* a = x + line.sources[first] * line.x_step;
      const T* b = x + line.sources[first + 1] * line.x_step;
      const V a_weight = splat<V>(weights[first]);
      const V b_weight = splat<V>(weights[first + 1]);
      for (Offset i = 0; i < line.length; i += N) {
        const Offset at = lesser(i, line.length - N);
        store(y + at, mul_add(load<V>(b + at), b_weight, load<V>(a + at) * a_weight));
      }
      continue;
    }
    for (Offset i = 0; i < line.length; i += N) {
      const Offset at = lesser(i, line.length - N);
      V sum = {};
      for (Offset t = first; t < end; ++t) {
        sum = mul_add(load<V>(x + line.sources[t] * line.x_step + at), splat<V>(weights[t]), sum);
      }
      store(y + at, sum);
    }
  }
}

}  // namespace

template <>
const ResampleKernels& kernel_table<ResampleKernels, CONVKIT_ISA_VARIANT>() {
  static constexpr ResampleKernels kTable = {pick<isa::kVectorBytes>, blend<float, kLanes<float>>,
                                             blend<double, kLanes<double>>};
  return kTable;
}

}  // namespace convkit::detail
