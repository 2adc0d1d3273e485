// The way from the tensors of a window operator, in any rank and layout, to images.
#pragma once

#include "convkit/options.h"
#include "primitives/primitive.h"
#include "window/window.h"

namespace convkit::detail {

/// How a call's tensors hold their batch, spatial axes and channels.
class ImageLayout {
 public:
  /// For an input of `shape` with `axes` spatial axes, and `extra` axes more. Checks its rank.
  ImageLayout(const Shape& shape, Layout layout, std::size_t axes, const char* name = "input",
              std::size_t extra = 0);

  ImageLayout() = default;

  [[nodiscard]] bool channels_first() const { return channels_first_; }
  [[nodiscard]] Index batch() const { return batch_; }
  [[nodiscard]] Index channels() const { return channels_; }
  /// The sizes of the axes other than batch and channels.
  [[nodiscard]] const Dims& size() const { return size_; }

  /// The shape of a tensor with these axes between batch and channels.
  [[nodiscard]] Shape shape_for(const Dims& size, Index channels) const;
  [[nodiscard]] Dims output_size(const Window& window) const;
  [[nodiscard]] Shape output_shape(const Window& window, Index channels) const {
    return shape_for(output_size(window), channels);
  }

  /// `[N, D, H, W, C]`.
  [[nodiscard]] View image(const View& view) const;
  /// Columns as `[N, oD, oH, oW, kD, kH, kW, C]`.
  [[nodiscard]] View columns(const View& view) const;

  /// Prefers adjacent channels in the inputs and the result, as the kernels do.
  [[nodiscard]] LayoutRule rule() const;

 private:
  [[nodiscard]] View arranged(const View& view, std::size_t sets) const;

  bool channels_first_ = false;
  bool batched_ = false;
  std::size_t axes_ = 0;
  Index batch_ = 1;
  Index channels_ = 0;
  Dims size_;
};

/// Appends the three spatial axes of a tensor whose own `axes` start at `first`, for
/// `View::permuted`.
void append_spatial(Dims& order, std::size_t first, std::size_t axes);

/// A window on an input of a known shape. A primitive's `infer` works this out, and leaves it for
/// `eval`.
struct Geometry {
  ImageLayout images;
  Window window;
  Shape output;
};

}  // namespace convkit::detail
