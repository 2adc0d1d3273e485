#include "core/view.h"

#include <array>
#include <cstdlib>
#include <utility>

namespace convkit::detail {

View View::dense(void* data, DType dtype, const Shape& shape) {
  View view{static_cast<std::byte*>(data), dtype, shape, shape};
  Index stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    view.strides[axis] = stride;
    stride *= shape[axis];
  }
  return view;
}

Index View::size() const {
  Index count = 1;
  for (const Index size : shape) count *= size;
  return count;
}

bool View::is_dense() const {
  Index stride = 1;
  bool dense = true;
  for (std::size_t axis = rank(); axis-- > 0;) {
    dense = dense && (shape[axis] == 1 || strides[axis] == stride);
    stride *= shape[axis];
  }
  return dense || stride == 0;
}

std::byte* View::at(Index offset) const { return data + offset * element_size(dtype); }

View View::permuted(const Dims& axes) const {
  View view{data, dtype, axes, axes, foreign};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const auto axis = static_cast<std::size_t>(axes[i]);
    view.shape[i] = axes[i] < 0 ? 1 : shape[axis];
    view.strides[i] = axes[i] < 0 ? 0 : strides[axis];
  }
  return view;
}

View View::sliced(std::size_t axis, Index start, Index count, Index step) const {
  View view = *this;
  view.shape[axis] = count;
  if (view.size() > 0) view.data = at(start * strides[axis]);
  if (count > 1) view.strides[axis] *= step;
  return view;
}

View View::split(std::size_t axis, Index outer) const {
  View view{data, dtype, {}, {}, foreign};
  for (std::size_t i = 0; i < rank(); ++i) {
    const Index inner = i == axis && outer > 0 ? shape[i] / outer : shape[i];
    if (i == axis) {
      view.shape.push_back(outer);
      view.strides.push_back(strides[i] * inner);
    }
    view.shape.push_back(inner);
    view.strides.push_back(strides[i]);
  }
  return view;
}

View View::broadcast(const Shape& target) const {
  View view{data, dtype, target, target, foreign};
  const std::size_t added = target.size() - rank();
  for (std::size_t i = 0; i < target.size(); ++i) {
    view.strides[i] = i >= added && shape[i - added] == target[i] ? strides[i - added] : 0;
  }
  return view;
}

std::optional<View> View::reshaped(const Shape& target) const {
  View view = dense(data, dtype, target);
  view.foreign = foreign;
  if (is_dense()) return view;
  // From the back, each new axis takes its elements from a run of old axes with one even stride.
  std::size_t old = rank();
  Index left = 1;
  Index stride = 1;
  for (std::size_t axis = target.size(); axis-- > 0;) {
    while (left % target[axis] != 0) {
      --old;
      if (left == 1) stride = strides[old];
      if (shape[old] != 1 && strides[old] != stride * left) return std::nullopt;
      left *= shape[old];
    }
    view.strides[axis] = stride;
    stride *= target[axis];
    left /= target[axis];
  }
  return view;
}

Dims memory_order(const View& view) {
  Dims order;
  const auto stride = [&](Index axis) {
    return std::abs(view.strides[static_cast<std::size_t>(axis)]);
  };
  for (std::size_t axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] == 1) continue;
    order.push_back(static_cast<Index>(axis));
    for (std::size_t i = order.size() - 1; i > 0 && stride(order[i - 1]) < stride(order[i]); --i) {
      std::swap(order[i - 1], order[i]);
    }
  }
  return order;
}

}  // namespace convkit::detail
