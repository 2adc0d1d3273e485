// Runs the depthwise kernel over a window. This is the forward pass of every operator that treats
// each channel separately: depthwise convolution, the pools and morphological dilation.
#pragma once

#include "core/engine.h"
#include "kernels/depthwise.h"
#include "kernels/depthwise_rows.h"
#include "window/region.h"

namespace convkit::detail {

/// The most offsets that one kernel call is given. A longer sum is split over several calls, which
/// also limits its rounding error.
inline constexpr Offset kListLength = 1024;

/// The offset lists of one task. They lie at the start of its scratch memory.
struct Lists {
  std::array<Offset, kListLength> in_rows;
  std::array<Offset, kListLength> out_rows;
  std::array<Offset, kListLength> in_taps;
  std::array<Offset, kListLength> weight_taps;
};
inline constexpr Index kListsBytes = sizeof(Lists);
inline Lists& lists_in(std::byte* scratch) { return *reinterpret_cast<Lists*>(scratch); }

/// The offsets of the rows and taps for a call of `Depthwise` or `Gemm`.
struct KernelOffsets {
  OffsetGrid in_rows;
  OffsetGrid out_rows;
  OffsetGrid in_taps;
  OffsetGrid weight_taps;
};

/// Runs `depthwise` on all the rows and taps of `grids`, for the given range of channels. Its
/// pointers must point at channel 0.
void run_depthwise(const Engine& engine, DType dtype, Depthwise depthwise, KernelOffsets grids,
                   Range channels, Lists& lists);

/// The kernel that convolves so many channels row by row, or null if none serves.
DepthwiseRowKernels::Kernel row_kernel_for(const Engine& engine, const Window& window,
                                           Index channels, bool reads_bytes);

struct Channelwise {
  enum class Divisor { none, taps, padded_taps };

  /// The reduction and its parameters, with `w` and `bias` in the compute type.
  Depthwise depthwise = {};
  /// The strides of the kernel's spatial axes in `w`. `column_strides` are the same for `x`, and
  /// are set only if `x` holds a separate column for each tap, as the input of `fold` does.
  std::array<Index, kAxes> weight_strides = {};
  std::array<Index, kAxes> column_strides = {};
  Divisor divisor = Divisor::none;
  /// How many copies of each tap's weights, and of the bias, are stored side by side. The kernel
  /// can then treat that many adjacent pixels as one.
  Index repeats = 1;

  /// Returns the factor that turns a sum over `region` into its average, or 1 without a divisor.
  [[nodiscard]] double scale_for(const Region& region) const;
  void run_tile(const Engine& engine, const Window& window, DType dtype, const Image& x,
                const Image& y, const Tile& tile, Range channels, Lists& lists) const;
  /// Convolves a tile into float32. `x` holds bytes if there is a `code`, and float32 otherwise.
  void convolve_rows(DepthwiseRowKernels::Kernel kernel, const Window& window, const Image& x,
                     const ByteCode* code, const Image& y, const Tile& tile, Range channels,
                     Lists& lists) const;
  /// Runs all the tiles on the engine's threads. Both images must satisfy `is_ready`.
  void run(Engine& engine, const Window& window, const View& x, const View& y,
           Epilogue epilogue) const;
};

}  // namespace convkit::detail
