// Making tensors, and reading and writing their elements.
#include "convkit/tensor.h"

#include <algorithm>
#include <array>
#include <limits>

#include "autodiff/recording.h"
#include "core/copy.h"
#include "core/engine.h"
#include "core/tensor_state.h"

namespace convkit {

using namespace detail;

namespace {

Tensor wrap_memory(void* pointer, DType dtype, const Shape& shape, const Dims& strides,
                   bool read_only) {
  Tensor result;
  run_named("wrap", [&] {
    check_dtype(dtype);
    const Index count = element_count(shape);
    View view = View::dense(pointer, dtype, shape);
    view.foreign = true;
    if (!strides.empty() && strides.size() != shape.size()) {
      fail("strides {} must have one entry for each axis of shape {}", {strides, shape});
    }
    if (count > 0 && pointer == nullptr) fail("the pointer is null but shape is {}", {shape});
    if (reinterpret_cast<std::uintptr_t>(pointer) %
            static_cast<std::uintptr_t>(element_size(dtype)) !=
        0) {
      fail("the pointer is not aligned for {}", {dtype});
    }
    Index span = 1;
    for (std::size_t i = 0; i < shape.size() && count > 0; ++i) {
      if (!strides.empty()) view.strides[i] = strides[i];
      const Index stride = checked_mul(view.strides[i], view.strides[i] < 0 ? -1 : 1);
      span = checked_add(span, checked_mul(stride, std::max<Index>(shape[i] - 1, 1)));
    }
    if (span > std::numeric_limits<std::ptrdiff_t>::max() /
                   (sizeof(void*) == 8 ? 1024 : element_size(dtype))) {
      fail("shape {} with strides {} spans more memory than there is", {shape, view.strides});
    }
    result = make_tensor(view, std::make_shared<Storage>(Buffer(), read_only));
  });
  return result;
}

/// Runs `update(to, from)` for an operation in place, on a copy of `source` where the two overlap.
void update_in_place(Engine& engine, const Tensor& target, const Tensor& source, const char* name,
                     FunctionRef<void(const View&, const View&)> update) {
  const View& from = view_of(source, name);
  if (from.shape != target.shape()) {
    fail("{} has shape {} but the tensor has shape {}", {name, from.shape, target.shape()});
  }
  const Tensor apart = overlaps(view_of(target), from) ? copy_of(engine, from, from.dtype) : source;
  const View& to = writable_view(target, "the tensor");
  record_write(target, source);
  update(to, view_of(apart));
}

}  // namespace

Tensor Tensor::wrap(void* pointer, DType dtype, const Shape& shape, const Dims& strides) {
  return wrap_memory(pointer, dtype, shape, strides, false);
}

Tensor Tensor::wrap(const void* pointer, DType dtype, const Shape& shape, const Dims& strides) {
  return wrap_memory(const_cast<void*>(pointer), dtype, shape, strides, true);
}

const Shape& Tensor::shape() const { return view_of(*this).shape; }
const Dims& Tensor::strides() const { return view_of(*this).strides; }
DType Tensor::dtype() const { return view_of(*this).dtype; }
std::int64_t Tensor::size() const { return view_of(*this).size(); }

void* Tensor::address(std::optional<DType> dtype, bool writing) const {
  const TensorState& state = state_of(*this);
  if (dtype && *dtype != state.view.dtype) {
    fail("data: asked for {} but the tensor holds {}; cast it first", {*dtype, state.view.dtype});
  }
  if (writing && state.storage->read_only)
    fail("data: the tensor is read-only; ask for a const type");
  if (const Recording* recording = active_recording()) recording->note_read(*this);
  if (writing) state.storage->exposed = true;
  return state.view.data;
}

void Tensor::write(const Tensor& source, Context& context) const {
  entry("write", context, [&](Engine& engine) {
    update_in_place(engine, *this, source, "source",
                    [&](const View& to, const View& from) { copy(engine, to, from); });
  });
}

void Tensor::add_scaled(const Tensor& other, double scale, Context& context) const {
  entry("addScaled", context, [&](Engine& engine) {
    if (!is_float(dtype())) fail("the tensor must have a float type, got {}", {dtype()});
    if (view_of(other, "other").dtype != dtype()) {
      fail("other is {} but the tensor is {}; cast one of them", {other.dtype(), dtype()});
    }
    update_in_place(engine, *this, other, "other", [&](const View& to, const View& from) {
      detail::add_scaled(engine, to, from, scale);
    });
  });
}

Tensor zeros(const Shape& shape, DType dtype, Context& context) {
  return entry("zeros", context, [&](Engine& engine) {
    Tensor result = allocate(shape, dtype);
    fill(engine, view_of(result), 0);
    return result;
  });
}

Tensor detail::copy_array(const void* values, std::size_t count, DType from, const Shape& shape,
                          DType to, Context& context) {
  return entry("tensor", context, [&](Engine& engine) {
    if (element_count(shape) != static_cast<Index>(count)) {
      fail("shape {} has {} elements but the data has {}", {shape, element_count(shape), count});
    }
    return copy_of(engine, View::dense(const_cast<void*>(values), from, shape), to);
  });
}

}  // namespace convkit
