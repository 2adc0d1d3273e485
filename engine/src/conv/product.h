// Runs the `Gemm` kernel over lattices of any length, and packs weights for it.
#pragma once

#include "conv/problem.h"
#include "kernels/gemm.h"
#include "window/channelwise.h"

namespace convkit::detail {

/// In a network, weights come from memory for every run. This is the part that arithmetic does not
/// hide.
inline constexpr double kCyclesAWeightByte = 0.1;

const GemmKernels& gemm_kernels(const Engine& engine, DType dtype);

/// Runs `gemm` on all the rows, `rows_at_once` at a time, and all the taps, whose last axis becomes
/// its depth. `multiply` gets each part, and may run it several times with other pointers.
void multiply_lattices(Gemm gemm, Lattices lattices, Offset rows_at_once, Lists& lists,
                       FunctionRef<void(const Gemm&)> multiply);

/// Copies `from`, `[…, columns]`, to `to`, `[panels, …, width]`. The last panel may stay partial.
void copy_to_panels(const View& to, const View& from,
                    FunctionRef<void(const View&, const View&)> copy_view);

/// A filter's weights as `[groups, panels, kD, kH, kW, inputs, width]`, in the compute type.
struct Panels {
  Panels(Engine& engine, const Filter& filter);

  [[nodiscard]] Index count() const { return view.shape[1]; }
  [[nodiscard]] Index width() const { return view.shape[6]; }

  Buffer memory;
  View view;
};

/// A filter's bias in the compute type, zero where it has none, repeated for at least `more`
/// further elements, so that a vector may start at any channel.
Buffer pack_bias(Engine& engine, const Filter& filter, Index more = 16);

}  // namespace convkit::detail
