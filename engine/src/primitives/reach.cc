#include "primitives/reach.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace convkit::detail {

Index Reach::known(Index rows) const {
  return rows < head ? 0 : std::max<Index>(ceil_div(rows * out - high, in), 0) / unit * unit;
}

ReachFinder::ReachFinder(Views inputs, const Shape& shape, std::span<std::size_t> axes)
    : inputs(inputs), shape(shape), axes(axes) {
  while (axes[reach.main] == kNoAxis) ++reach.main;
  from = reach.axis = axes[reach.main];
}

void ReachFinder::note(double number, const PostOps& steps) {
  reach.numbers.push_back(number);
  for (std::size_t i = 0; i < steps.size(); ++i) {
    reach.numbers.push_back(steps[i].b);
    reach.numbers.push_back(steps[i].c);
  }
}

void ReachFinder::set_ratio(Index in, Index out) {
  reach.in = in / std::gcd(in, out);
  reach.out = out / std::gcd(in, out);
}

bool ReachFinder::first_alone(std::size_t end) const {
  for (std::size_t i = 1; i < std::min(end, axes.size()); ++i) {
    if (axes[i] != kNoAxis) return false;
  }
  return reach.main == 0;
}

bool ReachFinder::align(std::size_t first) {
  for (std::size_t i = first; i < inputs.size(); ++i) {
    if (!inputs.has(i)) continue;
    const Shape& own_shape = inputs[i].shape;
    const std::size_t own = reach.axis + own_shape.size() - shape.size();
    const bool spans = own < own_shape.size() && own_shape[own] == shape[reach.axis];
    if (axes[i] != kNoAxis && (axes[i] != own || !spans)) return false;
    if (spans && own_shape[own] > 1) axes[i] = own;
  }
  return true;
}

bool ReachFinder::broadcasts() {
  reach.axis += shape.size() - input().size();
  return align(0);
}

bool ReachFinder::acts_on(unsigned bits) {
  if (shape.size() < input().size()) reach.axis -= std::popcount(bits & ((1U << from) - 1));
  return !has(bits);
}

bool ReachFinder::slides(const Geometry& geometry) {
  if (from == geometry.images.rule().channel_axis) return false;
  const std::size_t place = window_axis(geometry, from);
  if (place == kAxes) return true;
  const Axis& axis = geometry.window.axes[place];
  // A kernel takes no empty input, so even a band that lies in the padding is given a row.
  reach.head = reach.tail = 1;
  if (geometry.window.transposed) {
    reach.out = axis.stride;
    reach.high = axis.before;
    reach.low = axis.before - std::max<Index>(axis.span() - axis.stride, 0);
  } else {
    reach.in = axis.stride;
    reach.low = -axis.before;
    reach.high = reach.low + axis.span() - 1;
  }
  return true;
}

std::size_t window_axis(const Geometry& geometry, std::size_t axis) {
  const ImageLayout& images = geometry.images;
  const std::size_t end = geometry.output.size() - (images.channels_first() ? 0 : 1);
  return axis + images.size().size() < end ? kAxes : axis + kAxes - end;
}

void narrow_window(Geometry& geometry, const Band& band, Views inputs, Views outputs,
                   Index most_after) {
  const Reach& reach = band.reach;
  const Index rows = geometry.output[reach.axis] = outputs[0].shape[reach.axis];
  const std::size_t place = window_axis(geometry, reach.axis);
  if (place == kAxes) return;
  Axis& axis = geometry.window.axes[place];
  axis.in = inputs[0].shape[reach.axis];
  axis.out = rows;
  const Index shift = band.first_input * reach.out - band.first_output * reach.in;
  const bool transposed = geometry.window.transposed;
  axis.before = transposed ? reach.high - shift : shift - reach.low;
  const Index covered = ((transposed ? axis.in : axis.out) - 1) * axis.stride + axis.span();
  axis.after =
      std::clamp<Index>(covered - axis.before - (transposed ? axis.out : axis.in), 0, most_after);
}

}  // namespace convkit::detail
