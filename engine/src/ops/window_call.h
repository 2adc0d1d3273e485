// What the operators with a window share: their checks, and the way from tensors to images.
#pragma once

#include "autodiff/tape.h"
#include "convkit/options.h"
#include "core/engine.h"
#include "core/tensor_state.h"
#include "ops/arguments.h"
#include "window/window.h"

namespace convkit::detail {

/// How a call's tensors hold their batch, spatial axes and channels.
class ImageLayout {
 public:
  /// For an input of `shape` with `axes` spatial axes, and `extra` axes more. Checks its rank.
  ImageLayout(const Shape& shape, Layout layout, std::size_t axes, const char* name = "input",
              std::size_t extra = 0);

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

 private:
  [[nodiscard]] View arranged(const View& view, std::size_t sets) const;

  bool channels_first_;
  bool batched_;
  std::size_t axes_;
  Index batch_ = 1;
  Index channels_ = 0;
  Dims size_;
};

/// Appends the three spatial axes of a tensor whose own `axes` start at `first`, for
/// `View::permuted`.
void append_spatial(Dims& order, std::size_t first, std::size_t axes);

/// The view of `gradOutput`, which must have the forward result's shape.
const View& gradient_view(const Tensor& gradient, const Shape& shape, const View& input);

/// `out` once it is checked against the result and the call's inputs, or a new tensor.
Tensor result_tensor(const Tensor& out, const Shape& shape, DType dtype,
                     std::initializer_list<const Tensor*> inputs);

/// A tensor argument of a gradient call; `tensor` may be absent.
struct Differentiable {
  Wrt name;
  const Tensor& tensor;
  Tensor& gradient;
};
/// Allocates the gradients that `wrt` asks for, each of which must have been given.
void allocate_gradients(const WrtSet& wrt, std::initializer_list<Differentiable> arguments);

/// Those of `names`, one for each input of a recorded call, whose gradients the tape wants.
WrtSet wanted(const Backward& back, std::span<const Wrt> names);

}  // namespace convkit::detail
