#include "kernels/attention.h"

#include "kernels/vec_math.h"

namespace convkit::detail {
namespace {

using V = Vec<float>;
constexpr Offset kL = kLanes<float>;

void softmax_step(const SoftmaxStep& given) {
  const SoftmaxStep step = given;
  const Offset last = (step.columns - 1) / kL * kL;
  const auto is_beyond = iota<V>() >= static_cast<float>(step.columns - last);
  for (Offset m = 0; m < step.rows; ++m) {
    float* const row = step.scores + m * step.stride;
    const float old = step.maxima[m];
    V most = splat<V>(old);
    for (Offset i = 0; i <= last; i += kL) {
      V score = load<V>(row + i) * step.scale;
      if (step.mask != nullptr) score += load<V>(step.mask + m * step.stride + i);
      if (i == last) score = is_beyond ? splat<V>(-kInfinity<float>) : score;
      store(row + i, score);
      most = max(most, score);
    }
    step.maxima[m] = largest_lane(most);
    // While all of a row is masked, its exponentials must be 0 and not NaN.
    const float shift = step.maxima[m] > -kInfinity<float> ? step.maxima[m] : 0;
    V total = {};
    for (Offset i = 0; i <= last; i += kL) {
      const V weight = exp(load<V>(row + i) - shift);
      store(row + i, weight);
      total += weight;
    }
    if (step.sums != nullptr && old != shift) {
      const V factor = exp(splat<V>(old - shift));
      float* const sums = step.sums + m * step.sums_stride;
      for (Offset i = 0; i < step.sums_stride; i += kL) store(sums + i, load<V>(sums + i) * factor);
      step.totals[m] *= factor[0];
    }
    float sum = 0;
    for_tile<kL, 1>([&](int i, int) { sum += total[i]; });
    step.totals[m] += sum;
  }
}

}  // namespace

template <>
const AttentionKernels& kernel_table<AttentionKernels, CONVKIT_ISA_VARIANT>() {
  static constexpr AttentionKernels kTable = {softmax_step};
  return kTable;
}

}  // namespace convkit::detail
