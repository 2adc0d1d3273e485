// Arithmetic that the depthwise kernel and its gradient share.
#pragma once

#include "kernels/vec.h"
#include "kernels/vec_math.h"

namespace convkit::detail {
namespace {

/// The next narrower vector, used when there are fewer channels than lanes. Below 16 bytes it is a
/// scalar, because a half-filled vector would not repay its code size.
template <class V>
using Narrower = Vec<Lane<V>, (sizeof(V) > 16 ? kWidth<V> / 2 : 1)>;

/// Raises a whole vector to the power `p` in place. Narrower callers pad their values, so that this
/// is compiled only once.
template <class T>
[[gnu::noinline]] void raise(T* magnitudes, T p) {
  store(magnitudes, exp(log(load<Vec<T>>(magnitudes)) * p));
}

template <class V>
CONVKIT_INLINE V power(V magnitude, double p) {
  if (p == 1) return magnitude;
  Lane<V> lanes[kLanes<Lane<V>>] = {};
  store(lanes, magnitude);
  raise(lanes, static_cast<Lane<V>>(p));
  return load<V>(lanes);
}

}  // namespace
}  // namespace convkit::detail
