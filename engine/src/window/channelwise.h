// Runs a `Depthwise` kernel over a window: the forward pass of every operator that keeps channels
// apart.
#pragma once

#include "core/engine.h"
#include "kernels/depthwise.h"
#include "window/region.h"

namespace convkit::detail {

/// Lists of offsets hold at most this many. A longer sum is taken in parts, which also bounds its
/// rounding error.
inline constexpr Offset kListLength = 1024;

/// A task's lists, at the start of its scratch.
struct Lists {
  std::array<Offset, kListLength> in_rows;
  std::array<Offset, kListLength> out_rows;
  std::array<Offset, kListLength> in_taps;
  std::array<Offset, kListLength> weight_taps;
};
inline constexpr Index kListsBytes = sizeof(Lists);
inline Lists& lists_in(std::byte* scratch) { return *reinterpret_cast<Lists*>(scratch); }

/// The four grids of a `Depthwise` or a `Gemm`.
struct KernelOffsets {
  OffsetGrid in_rows;
  OffsetGrid out_rows;
  OffsetGrid in_taps;
  OffsetGrid weight_taps;
};

/// Runs `depthwise`, whose pointers are at channel 0, on `channels` of all the rows and taps.
void run_depthwise(const Engine& engine, DType dtype, Depthwise depthwise, KernelOffsets grids,
                   Range channels, Lists& lists);

struct Channelwise {
  enum class Divisor { none, taps, padded_taps };

  /// The reduction and its parameters, with `w` and `bias` in the compute type.
  Depthwise depthwise = {};
  /// The strides of the kernel's axes in `w`, and, for columns that hold each tap apart, in `x`.
  std::array<Index, kAxes> weight_strides = {};
  std::array<Index, kAxes> column_strides = {};
  Divisor divisor = Divisor::none;
  /// Each tap's weights, and the bias, stand this many times in a row, so that as many adjacent
  /// pixels can be swept as one.
  Index repeats = 1;

  /// What a sum over `region` is multiplied by.
  [[nodiscard]] double scale_for(const Region& region) const;
  void run_tile(const Engine& engine, const Window& window, DType dtype, const Image& x,
                const Image& y, const Tile& tile, Range channels, Lists& lists) const;
  /// On ready images.
  void run(Engine& engine, const Window& window, const View& x, const View& y,
           Epilogue epilogue) const;
};

}  // namespace convkit::detail
