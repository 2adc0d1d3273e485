// What the depthwise and its gradient share.
#pragma once

#include "kernels/vec.h"
#include "kernels/vec_math.h"

namespace convkit::detail {
namespace {

/// The next narrower vector, for fewer channels than lanes. Two lanes are not worth their code.
template <class V>
using Narrower = Vec<Lane<V>, (sizeof(V) > 16 ? kWidth<V> / 2 : 1)>;

/// `magnitude^p`, on a whole vector whatever the caller's width, so that it is compiled once.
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
