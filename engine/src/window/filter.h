// What the convolution algorithms share: the weights, the epilogue and the interface of a packed
// filter.
#pragma once

#include <limits>

#include "core/function_ref.h"
#include "core/view.h"
#include "window/window.h"

namespace convkit::detail {

class Engine;

/// Bounds that are applied while the results are still in registers: relu, relu6 or ONNX's Clip.
struct Clamp {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();

  bool operator==(const Clamp&) const = default;
};

/// Weights of any layout and float type, viewed with their axes in one fixed order.
struct Filter {
  /// The shape is [kD, kH, kW, groups, inputs per group, outputs per group]. The taps are not
  /// flipped, even for a transposed convolution.
  View weight;
  /// The shape is [groups * outputs]. Its `data` is null if there is no bias.
  View bias = {};
  Clamp clamp = {};

  [[nodiscard]] Index groups() const { return weight.shape[3]; }
  [[nodiscard]] Index inputs() const { return weight.shape[4]; }
  [[nodiscard]] Index outputs() const { return weight.shape[5]; }
};

/// A block of results that has just been computed and is still in cache, in the compute type. It
/// covers a range of channels of `pixels` consecutive output pixels, starting at `first_pixel`.
/// Pixels are numbered in row-major order over N, D, H and W.
struct Strip {
  std::byte* data;
  /// The distance between pixels, in elements.
  Index stride;
  Index first_pixel;
  Index pixels;
  Index first_channel;
  Index channels;
};

/// Tasks call the epilogue after bias and clamp, once each time that an element is computed. It
/// may change the strip in place, which is how a network fuses an activation or a residual add.
using Epilogue = FunctionRef<void(const Strip&)>;

/// Weights that are packed for one algorithm. Any thread may run them, on inputs of any size.
class Convolver {
 public:
  Convolver() = default;
  Convolver(const Convolver&) = delete;
  Convolver& operator=(const Convolver&) = delete;
  virtual ~Convolver() = default;

  /// `x` and `y` must be images of the compute type with adjacent channels, and must not be empty.
  virtual void run(Engine& engine, const Window& window, const View& x, const View& y,
                   Epilogue epilogue) const = 0;
};

}  // namespace convkit::detail
