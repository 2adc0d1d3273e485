// What the steps of recurrent layers share with their gradients.
#pragma once

#include "kernels/element_math.h"
#include "kernels/recurrent.h"

namespace convkit::detail {
namespace {

enum LstmTerm { kInput, kOutput, kForget, kCandidate, kKeptCandidate, kOldCell, kLstmOldState };
enum GruTerm { kUpdate, kReset, kNew, kGruSpare, kGruOldState };

/// A state that decays in silence stops short of the denormals, which WebAssembly cannot flush.
template <class V>
CONVKIT_INLINE V flushed(V v) {
  return abs(v) < all<V>(kIsDouble<V> ? 0x1p-900 : 0x1p-90) ? V{} : v;
}

CONVKIT_INLINE bool has_ended(const RecurrentStep& step, Offset row) {
  return step.lengths != nullptr && step.lengths[row] <= step.time;
}

/// One vector of a row's gates and states.
template <class T>
struct Units {
  T* gates;
  T* h;
  T* c;
  const T* peepholes;
  Offset padded;

  [[nodiscard]] CONVKIT_INLINE Vec<T> gate(int n) const { return load<Vec<T>>(gates + n * padded); }
  CONVKIT_INLINE void set_gate(int n, Vec<T> value) const { store(gates + n * padded, value); }
  CONVKIT_INLINE void add_peephole(int n) const {
    set_gate(n, mul_add(load<Vec<T>>(peepholes + n * padded), load<Vec<T>>(c), gate(n)));
  }
};

/// Visits the rows that have not ended.
template <class T, class Visit>
CONVKIT_INLINE void for_units(const RecurrentStep& step, Visit visit) {
  const Offset padded = step.padded;
  for (Offset row = 0; row < step.rows; ++row) {
    if (has_ended(step, row)) continue;
    T* const gates = reinterpret_cast<T*>(step.gates) + row * step.gates_stride;
    T* const h = reinterpret_cast<T*>(step.h) + row * padded;
    T* const c = reinterpret_cast<T*>(step.c) + row * padded;
    const T* const peepholes = reinterpret_cast<const T*>(step.peepholes);
    for (Offset i = 0; i < padded; i += kLanes<T>) {
      visit(Units<T>{gates + i, h + i, c + i, peepholes != nullptr ? peepholes + i : nullptr,
                     padded});
    }
  }
}

}  // namespace
}  // namespace convkit::detail
