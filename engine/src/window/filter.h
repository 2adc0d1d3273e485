// A convolution as its algorithms see it: the sizes, the weights, and what follows the sums.
#pragma once

#include <limits>

#include "core/function_ref.h"
#include "core/view.h"
#include "window/window.h"

namespace convkit::detail {

class Engine;

/// Bounds that results are held to while they are in registers: relu, relu6, or ONNX's Clip.
struct Clamp {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();

  bool operator==(const Clamp&) const = default;
};

/// Weights in any layout and float type, seen in one order.
struct Filter {
  /// [kD, kH, kW, groups, inputs of a group, outputs of a group]; never flipped.
  View weight;
  /// [groups * outputs]; its `data` is null where there is none.
  View bias = {};
  Clamp clamp = {};

  [[nodiscard]] Index groups() const { return weight.shape[3]; }
  [[nodiscard]] Index inputs() const { return weight.shape[4]; }
  [[nodiscard]] Index outputs() const { return weight.shape[5]; }
};

/// Finished results that are still in cache, in the compute type: `pixels` consecutive pixels of
/// the output from `first_pixel` on (row-major over N, D, H, W), and a range of their channels.
struct Strip {
  std::byte* data;
  /// From one pixel to the next, in elements.
  Index stride;
  Index first_pixel;
  Index pixels;
  Index first_channel;
  Index channels;
};

/// Called from tasks, once for every output element, after bias and clamp. It may change the strip
/// in place: this is how a network fuses a residual add or any other activation.
using Epilogue = FunctionRef<void(const Strip&)>;

/// One algorithm's packed weights, ready to run on inputs of any size, from any thread.
class Convolver {
 public:
  Convolver() = default;
  Convolver(const Convolver&) = delete;
  Convolver& operator=(const Convolver&) = delete;
  virtual ~Convolver() = default;

  /// `x` and `y` are images of the compute type whose channels are adjacent, with a batch above 0.
  virtual void run(Engine& engine, const Window& window, const View& x, const View& y,
                   Epilogue epilogue) const = 0;
};

}  // namespace convkit::detail
