// Tensors made from other tensors: views and copies.
#include "autodiff/recording.h"
#include "convkit/tensor.h"
#include "core/tensor_state.h"
#include "primitives/copy.h"
#include "primitives/views.h"

namespace convkit {

using namespace detail;

Tensor Tensor::reshape(const Shape& shape, Context& context) const {
  return eager("reshape", context, Reshape(shape), {*this});
}

Tensor Tensor::permute(const Dims& axes) const {
  return eager_view("permute", Permute(axes), *this);
}

Tensor Tensor::slice(std::int64_t axis, std::int64_t start, std::int64_t stop,
                     std::int64_t step) const {
  Tensor result;
  run_named("slice", [&] {
    const View& view = view_of(*this);
    const std::size_t along = resolve_axis(axis, view.rank());
    if (step < 1) fail("step must be at least 1, got {}", {step});
    result = eager_view("slice", Slice(along, {start, stop, step}, view.shape[along]), *this);
  });
  return result;
}

Tensor Tensor::clone(Context& context) const {
  return eager("clone", context, [&](Eager& b) { return b.apply(Cast(dtype()), {*this}); });
}

Tensor Tensor::cast(DType dtype, Context& context) const {
  return eager("cast", context, Cast(dtype), {*this});
}

Tensor Tensor::contiguous(Context& context) const {
  return entry("contiguous", context, [&](Engine&) {
    // What a trace records must not depend on the example's strides.
    const bool is_traced = active_recording() != nullptr && !active_recording()->differentiates();
    return view_of(*this).is_dense() && !is_traced ? reshape(shape(), context) : clone(context);
  });
}

}  // namespace convkit
