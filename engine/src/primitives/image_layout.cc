#include "primitives/image_layout.h"

#include <algorithm>
#include <array>

namespace convkit::detail {

ImageLayout::ImageLayout(const Shape& shape, Layout layout, std::size_t axes, const char* name,
                         std::size_t extra)
    : channels_first_(layout == Layout::channels_first),
      batched_(shape.size() == axes + extra + 2),
      axes_(axes) {
  if (!batched_ && shape.size() != axes + extra + 1) {
    fail("{} {} has {} axes, but {} spatial axes need {}, or {} without a batch",
         {name, shape, shape.size(), axes, axes + extra + 2, axes + extra + 1});
  }
  std::size_t next = 0;
  if (batched_) batch_ = shape[next++];
  channels_ = channels_first_ ? shape[next++] : shape.back();
  while (size_.size() < axes + extra) size_.push_back(shape[next++]);
  if (channels_ == 0 || std::ranges::count(size_, 0) > 0)
    fail("{} {} has an empty spatial or channel axis", {name, shape});
}

Shape ImageLayout::shape_for(const Dims& size, Index channels) const {
  Shape shape;
  if (batched_) shape.push_back(batch_);
  if (channels_first_) shape.push_back(channels);
  for (const Index extent : size) shape.push_back(extent);
  if (!channels_first_) shape.push_back(channels);
  return shape;
}

Dims ImageLayout::output_size(const Window& window) const {
  Dims size;
  for (std::size_t i = kAxes - axes_; i < kAxes; ++i) size.push_back(window.axes[i].out);
  return size;
}

void append_spatial(Dims& order, std::size_t first, std::size_t axes) {
  for (std::size_t i = 0; i < kAxes; ++i)
    order.push_back(i + axes < kAxes ? -1 : static_cast<Index>(first + i + axes - kAxes));
}

View ImageLayout::arranged(const View& view, std::size_t sets) const {
  const std::size_t first = (batched_ ? 1 : 0) + (channels_first_ ? 1 : 0);
  Dims order = {batched_ ? 0 : -1};
  // Columns have their taps before their pixels when channels come first.
  for (std::size_t set = 0; set < sets; ++set)
    append_spatial(order, first + axes_ * (channels_first_ ? sets - 1 - set : set), axes_);
  order.push_back(static_cast<Index>(channels_first_ ? first - 1 : view.rank() - 1));
  return view.permuted(order);
}

View ImageLayout::image(const View& view) const { return arranged(view, 1); }

View ImageLayout::columns(const View& view) const { return arranged(view, 2); }

LayoutRule ImageLayout::rule() const {
  const std::size_t batch = batched_ ? 1 : 0;
  return {LayoutRule::Result::channels_last, channels_first_ ? batch : batch + size_.size()};
}

}  // namespace convkit::detail
