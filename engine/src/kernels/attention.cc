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

CONVKIT_INLINE float sum_of_lanes(V v) {
  return fold_lanes(v, [](auto a, auto b) __attribute__((always_inline)) { return a + b; });
}

/// Replaces each vector of a row with `exp(x - shift)`, and returns their sum.
[[gnu::noinline]] float exponentiate(float* row, Offset columns, float shift) {
  V total = {};
  for (Offset i = 0; i < columns; i += kL) {
    const V weight = quick_exp(load<V>(row + i) - shift, 1);
    store(row + i, weight);
    total += weight;
  }
  return sum_of_lanes(total);
}

/// The last vector of a row overlaps the one before it, and is read before that is written.
void softmax_rows(const SoftmaxRows& given) {
  const SoftmaxRows job = given;
  const Offset last = job.columns - kL;
  const auto is_new = iota<V>() >= static_cast<float>(kL - 1 - (job.columns - 1) % kL);
  for (Offset m = 0; m < job.rows; ++m) {
    const float* const from = job.from + m * job.from_stride;
    float* const to = job.to + m * job.to_stride;
    const V end = load<V>(from + last);
    V most = end;
    for (Offset i = 0; i < last; i += kL) most = max(most, load<V>(from + i));
    const V shift = splat<V>(largest_lane(most));
    const V end_weight = quick_exp(end - shift, 1);
    V total = is_new ? end_weight : V{};
    for (Offset i = 0; i < last; i += kL) {
      const V distance = load<V>(from + i) - shift;
      const V weight = quick_exp(distance, 1);
      store(to + i, job.takes_log ? distance : weight);
      total += weight;
    }
    const V sum = splat<V>(sum_of_lanes(total));
    const V factor = job.takes_log ? splat<V>(1) : 1 / sum;
    const V term = job.takes_log ? -log(sum) : V{};
    for (Offset i = 0; i < last; i += kL) store(to + i, mul_add(load<V>(to + i), factor, term));
    store(to + last, mul_add(job.takes_log ? end - shift : end_weight, factor, term));
  }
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
  static constexpr AttentionKernels kTable = {softmax_rows, softmax_step};
  return kTable;
}

}  // namespace convkit::detail
