// How compiled kernels are found.
//
// Each `.cc` file of this folder is compiled once for each instruction set, with
// `CONVKIT_ISA_VARIANT` set to its number, and ends by defining one table of function pointers:
//
//   template <> const CopyKernels& kernel_table<CopyKernels, CONVKIT_ISA_VARIANT>() { … }
//
// Everything else in such a file is in an unnamed namespace, and calls no inline function from
// outside this folder, not even `std::min`. The linker keeps only one copy of an inline function,
// and it might keep the AVX-512 one for every caller.
#pragma once

#include <cstddef>

namespace convkit::detail {

/// A count or distance of elements within one allocation; 32 bits in wasm.
using Offset = std::ptrdiff_t;

template <class Table, int Variant>
const Table& kernel_table();

template <class Table, int Variant = CONVKIT_ISA_VARIANTS - 1>
const Table& table_of_variant([[maybe_unused]] int variant) {
  if constexpr (Variant > 0) {
    if (variant != Variant) return table_of_variant<Table, Variant - 1>(variant);
  }
  return kernel_table<Table, Variant>();
}

}  // namespace convkit::detail
