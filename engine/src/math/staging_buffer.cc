#include "math/staging_buffer.h"

#include "core/copy.h"

namespace convkit::detail {

Scratch::Scratch(Engine& engine, DType dtype, const Shape& shape)
    : memory_(engine, checked_mul(element_count(shape), element_size(dtype))),
      view_(View::dense(memory_.data(), dtype, shape)) {}

StagingBuffer::StagingBuffer(Engine& engine, Use use, const View& original, DType dtype,
                             const Shape& shape, Strides strides)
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

void StagingBuffer::commit() const {
  if (copy_) copy(engine_, original_, copy_->view());
}

}  // namespace convkit::detail
