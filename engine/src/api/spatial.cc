#include "convkit/spatial.h"

#include <algorithm>

#include "autodiff/recording.h"
#include "core/tensor_state.h"
#include "primitives/copy.h"
#include "primitives/pad.h"
#include "primitives/resize.h"

namespace convkit {
namespace detail {
namespace {

/// Where the spatial axes start, given that `option` has an entry for each of `count`.
std::size_t first_spatial_axis(const Shape& shape, Layout layout, const char* option,
                               std::size_t count) {
  if (count < 1 || count > 3) {
    fail("{} must list 1, 2 or 3 spatial axes, got {}", {option, count});
  }
  if (shape.size() != count + 1 && shape.size() != count + 2) {
    fail("{} is for {} spatial axes, so the input must have {} axes, or {} without a batch; got {}",
         {option, count, count + 2, count + 1, shape});
  }
  return shape.size() - count - (layout == Layout::channels_last ? 1 : 0);
}

Tensor pad_space(Eager& b, const Tensor& x, const PadOptions& options) {
  const Shape& shape = view_of(x, "input").shape;
  const PaddingSpec& padding = options.padding;
  if (padding.before().uniform() || padding.before().values().empty()) {
    fail("padding must have [before, after] for each spatial axis, such as [[1, 1], [2, 2]]");
  }
  if (options.mode != PadMode::constant && options.value != 0) {
    fail("value goes with mode 'constant' alone");
  }
  const Dims& given = padding.before().values();
  const std::size_t first = first_spatial_axis(shape, options.layout, "padding", given.size());
  Dims before;
  while (before.size() < shape.size()) before.push_back(0);
  Dims after = before;
  std::ranges::copy(given, before.begin() + first);
  std::ranges::copy(padding.after().values(), after.begin() + first);
  return b.apply(Pad(before, after, options.mode, options.value), {x});
}

Tensor resize_space(Eager& b, const Tensor& x, const ResizeOptions& options) {
  const Resampling how = resampling_for(options.mode, options.align_corners, options.antialias);
  if (how.filter != Resampling::Filter::nearest && view_of(x, "input").dtype == DType::boolean) {
    fail("a bool input needs a nearest mode");
  }
  Shape shape = view_of(x, "input").shape;
  std::size_t axis = first_spatial_axis(shape, options.layout, "size", options.size.size());
  unsigned axes = 0;
  for (const Index size : options.size) {
    if (size < 1) fail("size must be at least 1 on each axis, got {}", {options.size});
    axes |= 1U << axis;
    shape[axis++] = size;
  }
  return b.apply_into(Resize(how, shape, axes), {x}, options.out, Eager::Overlap::allowed);
}

Tensor spread_channels(Eager& b, const Tensor& x, const DepthToSpaceOptions& options) {
  const Shape& shape = view_of(x, "input").shape;
  Dims block = options.block_size.values();
  if (options.block_size.uniform()) block.push_back(block[0]);
  const std::size_t first = first_spatial_axis(shape, options.layout, "blockSize", block.size());
  const std::size_t channel_axis =
      options.layout == Layout::channels_last ? shape.size() - 1 : first - 1;
  const Tensor y = depth_to_space(b, x, channel_axis, first, block, options.mode);
  const bool is_view = state_of(y).storage == state_of(x).storage;
  return is_view ? b.apply(Cast(y.dtype()), {y}) : y;
}

}  // namespace
}  // namespace detail

Tensor pad(const Tensor& x, const PadOptions& options, Context& context) {
  return detail::eager("pad", context,
                       [&](detail::Eager& b) { return detail::pad_space(b, x, options); });
}

Tensor resize(const Tensor& x, const ResizeOptions& options, Context& context) {
  return detail::eager("resize", context,
                       [&](detail::Eager& b) { return detail::resize_space(b, x, options); });
}

Tensor depth_to_space(const Tensor& x, const DepthToSpaceOptions& options, Context& context) {
  return detail::eager("depthToSpace", context,
                       [&](detail::Eager& b) { return detail::spread_channels(b, x, options); });
}

}  // namespace convkit
