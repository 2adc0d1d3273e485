#include "math/stand_in.h"

#include <cstdlib>
#include <utility>

#include "core/copy.h"

namespace convkit::detail {

Scratch::Scratch(Engine& engine, DType dtype, const Shape& shape)
    : memory_(engine, checked_mul(element_count(shape), element_size(dtype))),
      view_(View::dense(memory_.data(), dtype, shape)) {}

StandIn::StandIn(Engine& engine, Use use, const View& original, DType dtype, const Shape& shape,
                 Strides strides)
    : engine_(engine), original_(original) {
  const std::optional<View> same = original.reshaped(shape);
  if (same && original.dtype == dtype &&
      (strides == Strides::any || same->is_dense() || shape.back() == 1 ||
       same->strides.back() == 1)) {
    view_ = *same;
    return;
  }
  const View& whole = copy_.emplace(engine, dtype, original.shape).view();
  if (use == Use::read) copy(engine, whole, original);
  view_ = View::dense(whole.data, dtype, shape);
}

void StandIn::commit() const {
  if (copy_) copy(engine_, original_, copy_->view());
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

Index product(const Shape& shape, std::size_t begin, std::size_t end) {
  Index count = 1;
  for (std::size_t axis = begin; axis < end; ++axis) count *= shape[axis];
  return count;
}

Shape around(const Shape& shape, std::size_t axis) {
  return {product(shape, 0, axis), shape[axis], product(shape, axis + 1, shape.size())};
}

}  // namespace convkit::detail
