// Runs the `Gemm` kernel over grids of any length.
#pragma once

#include "kernels/gemm.h"
#include "window/channelwise.h"
#include "window/filter.h"

namespace convkit::detail {

/// The cycles that reading one byte of weights adds to a layer. In a network the weights come from
/// main memory on every run, and the arithmetic hides only part of that time.
inline constexpr double kCyclesAWeightByte = 0.1;

/// Weights of this size do not stay in the L2 cache, and are worth prefetching.
inline constexpr Index kStreamedBytes = 256 << 10;

const GemmKernels& gemm_kernels(const Engine& engine, DType dtype);

/// Splits the product of all the rows and taps in `grids` into kernel calls of at most
/// `rows_at_once` rows. The last axis of the taps becomes the product's depth. `multiply` receives
/// each call, and may run it several times with its pointers moved, such as once per group.
void multiply_offsets(Gemm gemm, DType dtype, KernelOffsets grids, Offset rows_at_once,
                      Lists& lists, FunctionRef<void(const Gemm&)> multiply);

}  // namespace convkit::detail
