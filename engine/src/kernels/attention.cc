#include "kernels/attention.h"

#include "kernels/element_math.h"

namespace convkit::detail {
namespace {

using V = Vec<float>;
constexpr Offset kL = kLanes<float>;

/// The lanes of a row's last vector that lie beyond its `columns`.
CONVKIT_INLINE Bits<V> beyond(Offset columns) {
  return iota<V>() >= static_cast<float>((columns - 1) % kL + 1);
}

/// Stores `value(i)` for each vector of a row, with minus infinity beyond its end. Returns the
/// largest of them that is not NaN.
template <class Value>
CONVKIT_INLINE float store_scores(float* row, Offset columns, Value value) {
  const Offset last = (columns - 1) / kL * kL;
  V most = splat<V>(-kInfinity<float>);
  const V end = beyond(columns) ? most : value(last);
  for (Offset i = 0; i < last; i += kL) {
    const V score = value(i);
    store(row + i, score);
    most = max(most, score);
  }
  store(row + last, end);
  return largest_lane(max(most, end));
}

/// Replaces each vector of a row with `exp(x - shift)`, and returns their sum.
[[gnu::noinline]] float exponentiate(float* row, Offset columns, float shift) {
  V total = {};
  for (Offset i = 0; i < columns; i += kL) {
    const V weight = quick_exp(load<V>(row + i) - shift, 1);
    store(row + i, weight);
    total += weight;
  }
  float sum = 0;
  for_tile<kL, 1>([&](int i, int) { sum += total[i]; });
  return sum;
}

void softmax_step(const SoftmaxStep& given) {
  const SoftmaxStep step = given;
  for (Offset m = 0; m < step.rows; ++m) {
    float* const row = step.scores + m * step.stride;
    const auto scaled = [&](Offset i) { return load<V>(row + i) * step.scale; };
    const auto masked = [&](Offset i) {
      return scaled(i) + load<V>(step.mask + m * step.stride + i);
    };
    const float old = step.maxima[m];
    step.maxima[m] = max(old, step.mask != nullptr ? store_scores(row, step.columns, masked)
                                                   : store_scores(row, step.columns, scaled));
    if (step.sums == nullptr || old == step.maxima[m]) continue;
    const V factor = quick_exp(splat<V>(old - step.maxima[m]), 1);
    float* const sums = step.sums + m * step.sums_stride;
    for (Offset i = 0; i < step.sums_stride; i += kL) store(sums + i, load<V>(sums + i) * factor);
    step.totals[m] *= factor[0];
  }
  for (Offset m = 0; m < step.rows; ++m) {
    // While all of a row is masked, its exponentials must be 0 and not NaN.
    const float shift = step.maxima[m] > -kInfinity<float> ? step.maxima[m] : 0;
    step.totals[m] += exponentiate(step.scores + m * step.stride, step.columns, shift);
  }
}

}  // namespace

template <>
const AttentionKernels& kernel_table<AttentionKernels, CONVKIT_ISA_VARIANT>() {
  static constexpr AttentionKernels kTable = {softmax_step};
  return kTable;
}

}  // namespace convkit::detail
