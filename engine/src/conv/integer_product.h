// The convolution of 8-bit images as products of matrices. Each task copies its windows into the
// rows of a block, with the zero point for the padding, and multiplies that by the packed weights.
#pragma once

#include "conv/integer_panels.h"
#include "window/integer_call.h"

namespace convkit::detail {

/// Copies windows of one group into consecutive rows.
class WindowRows {
 public:
  WindowRows(const IntegerKernels& kernels, const IntegerCall& call, Index inputs, Index group,
             Lists& lists);

  struct Matrix {
    const std::byte* data = nullptr;
    Offset stride = 0;
  };
  /// The image itself, if the windows of `region` are evenly spaced pixels that the kernels can
  /// read as they are. Otherwise `data` is null.
  [[nodiscard]] Matrix in_place(const Region& region, const std::array<Index, kAxes>& taps) const;

  /// Copies `length` windows of `region`, from its pixel `begin` on, to rows that start at `a`. A
  /// row holds `taps`, and tap `t` of the kernel is its tap `t / periods`.
  void copy(const Region& region, Offset begin, Offset length, std::byte* a, Offset a_stride,
            const std::array<Index, kAxes>& taps, const std::array<Index, kAxes>& periods) const;

  /// What the zero point becomes in a row.
  [[nodiscard]] int zero() const { return zero_; }

 private:
  const IntegerKernels& kernels_;
  Image x_;
  ByteCode code_;
  int zero_ = 0;
  Index inputs_;
  Lists& lists_;
};

/// Cuts a call into tasks, each of a tile and a range of output channels. `unit` is what the sides
/// of a tile are multiples of.
void run_integer_tasks(Engine& engine, const IntegerPanels& panels, const IntegerCall& call,
                       Index pixels, const Extent& unit, Index scratch_bytes,
                       FunctionRef<void(const Tile&, Range, std::byte*)> compute);

void multiply_integers(Engine& engine, const IntegerPanels& panels, const IntegerCall& call);

/// Whether Winograd's F(2×2, 3×3), which is exact in int16, suits such layers, and whether it
/// serves a call and saves time.
bool suits_integer_winograd(const Window& window, Index inputs, Index outputs);
bool wants_integer_winograd(const IntegerPanels& panels, const IntegerCall& call);
void run_integer_winograd(Engine& engine, const IntegerPanels& panels, const IntegerCall& call);

}  // namespace convkit::detail
