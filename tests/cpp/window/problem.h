// The sizes and options of a window operator's call, and seeded random ones.
#pragma once

#include <string>
#include <vector>

#include "support/tensors.h"
#include "window/call.h"

namespace convkit::test {

/// One spatial axis. A window has `windows` positions on an image of `image` elements, whichever
/// of the two is the operator's input.
struct Extent {
  std::int64_t image = 1;
  std::int64_t windows = 1;
  std::int64_t kernel = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0;
  std::int64_t after = 0;

  [[nodiscard]] std::int64_t reach() const { return (kernel - 1) * dilation + 1; }
};

struct Problem {
  Op op = Op::conv;
  std::vector<Extent> axes = {};
  std::int64_t batch = 1;
  /// Also the channels of an operator that treats each channel alone.
  std::int64_t groups = 1;
  /// The channels of one group.
  std::int64_t inputs = 1;
  std::int64_t outputs = 1;
  /// The outputs of a separable convolution's second half, or 0 without one.
  std::int64_t pointwise = 0;
  Padding rule = Padding::valid;
  bool bias = false;
  Activation activation = Activation::none;
  bool ceil_mode = false;
  bool count_padding = false;
  double p = 2;

  /// Whether the image is the output.
  [[nodiscard]] bool spreads() const {
    return op == Op::conv_transpose || op == Op::fold || op == Op::upsample;
  }
  /// One field of each axis.
  [[nodiscard]] Dims each(std::int64_t Extent::* field) const;
  [[nodiscard]] std::int64_t product(std::int64_t Extent::* field) const;
  /// Shapes with channels last and weights as `hwio`. An absent tensor's is empty.
  [[nodiscard]] Shape shape(Role role) const;
  [[nodiscard]] Shape output_shape() const;
  /// Sets each axis's `windows` from its `image`, and its padding if `rule` gives it.
  void count_windows();
  [[nodiscard]] std::string describe() const;
};

struct Range {
  std::int64_t low = 1;
  std::int64_t high = 1;
};

/// A kind of problem. Small values of each range come more often than large ones.
struct Family {
  const char* name = "";
  Op op = Op::conv;
  int count = 40;
  Range rank = {1, 3};
  Range batch = {1, 3};
  Range groups = {1, 1};
  Range inputs = {1, 1};
  Range outputs = {1, 1};
  Range kernel = {1, 4};
  Range stride = {1, 3};
  Range dilation = {1, 2};
  Range padding = {0, 3};
  /// Multiplications in the forward pass; the spatial sizes follow from it.
  Range work = {1'000, 8'000'000};
};

Problem draw_problem(Random& random, const Family& family);

}  // namespace convkit::test
