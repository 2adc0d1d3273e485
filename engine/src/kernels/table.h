// How compiled kernels are found.
//
// Each `.cc` file of this folder is compiled once for each instruction set, with `CONVKIT_SLOT` set
// to its number, and ends by defining one table of function pointers:
//
//   template <> const CopyKernels& kernel_table<CopyKernels, CONVKIT_SLOT>() { … }
//
// All else in such a file is in an unnamed namespace and calls no inline function from outside this
// folder, not even `std::min`: the linker keeps one copy of those, and may keep the AVX-512 one.
#pragma once

#include <cstddef>

namespace convkit::detail {

/// A count or distance of elements within one allocation; 32 bits in wasm.
using Offset = std::ptrdiff_t;

template <class Table, int Slot>
const Table& kernel_table();

template <class Table, int Slot = CONVKIT_SLOTS - 1>
const Table& table_in_slot([[maybe_unused]] int slot) {
  if constexpr (Slot > 0) {
    if (slot != Slot) return table_in_slot<Table, Slot - 1>(slot);
  }
  return kernel_table<Table, Slot>();
}

}  // namespace convkit::detail
