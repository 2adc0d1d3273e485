// Runs the `Gemm` kernel over grids of any length.
#pragma once

#include "kernels/gemm.h"
#include "window/channelwise.h"
#include "window/filter.h"

namespace convkit::detail {

/// In a network, weights come from memory for every run. This is the part that arithmetic does not
/// hide.
inline constexpr double kCyclesAWeightByte = 0.1;

const GemmKernels& gemm_kernels(const Engine& engine, DType dtype);

/// Runs `gemm` on all the rows, `rows_at_once` at a time, and all the taps, whose last axis becomes
/// its depth. `multiply` gets each part, and may run it several times with other pointers.
void multiply_offsets(Gemm gemm, KernelOffsets grids, Offset rows_at_once, Lists& lists,
                      FunctionRef<void(const Gemm&)> multiply);

}  // namespace convkit::detail
