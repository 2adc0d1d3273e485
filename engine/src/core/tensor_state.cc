#include "core/tensor_state.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/heap_account.h"

namespace convkit {
namespace {

std::atomic<std::size_t> live_tensors = 0;
std::atomic<std::size_t> live_bytes = 0;

/// The counts are unsigned, so adding a negative number subtracts.
void count(int tensors, detail::Index bytes) {
  const Memory change = {static_cast<std::size_t>(tensors), static_cast<std::size_t>(bytes)};
  if (detail::HeapAccount* account = detail::heap_account()) {
    account->tensors.tensors += change.tensors;
    account->tensors.bytes += change.bytes;
  } else {
    live_tensors += change.tensors;
    live_bytes += change.bytes;
  }
}

}  // namespace

Memory memory() noexcept {
  const detail::HeapAccount* account = detail::heap_account();
  return account != nullptr ? account->tensors : Memory{live_tensors.load(), live_bytes.load()};
}

Tensor::Tensor(const Tensor& other) noexcept : state_(other.state_) {
  if (state_ != nullptr) state_->handles.fetch_add(1, std::memory_order_relaxed);
}

Tensor& Tensor::operator=(const Tensor& other) noexcept {
  if (this != &other) *this = Tensor(other);
  return *this;
}

Tensor& Tensor::operator=(Tensor&& other) noexcept {
  Tensor taken(std::move(other));
  std::swap(state_, taken.state_);
  return *this;
}

Tensor::~Tensor() {
  if (state_ != nullptr && state_->handles.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    delete state_;
  }
}

namespace detail {

Storage::Storage(Buffer owned, bool is_read_only, bool is_counted)
    : buffer(std::move(owned)), read_only(is_read_only), counted(is_counted) {
  if (counted) count(1, buffer.size());
}

Storage::~Storage() {
  if (counted) count(-1, -buffer.size());
}

Tensor make_tensor(const View& view, std::shared_ptr<Storage> storage) {
  Tensor tensor;
  Access::state(tensor) = new TensorState{view, std::move(storage)};
  return tensor;
}

namespace {

Tensor allocate_storage(const Shape& shape, DType dtype, bool is_counted) {
  check_dtype(dtype);
  Buffer buffer(checked_mul(element_count(shape), element_size(dtype)));
  const View view = View::dense(buffer.data(), dtype, shape);
  return make_tensor(view, std::make_shared<Storage>(std::move(buffer), false, is_counted));
}

}  // namespace

Tensor allocate(const Shape& shape, DType dtype) { return allocate_storage(shape, dtype, true); }

Tensor allocate_working(const Shape& shape, DType dtype) {
  return allocate_storage(shape, dtype, false);
}

Tensor alias(const Tensor& base, const View& view) {
  return make_tensor(view, state_of(base).storage);
}

Tensor make_placeholder(const Shape& shape, DType dtype, std::uint32_t id) {
  // Even an empty value's strides, and a sum of a few sizes in bytes, must not overflow.
  Index extent = 64;
  for (const Index size : shape) extent = checked_mul(extent, std::max<Index>(size, 1));
  element_count(shape);
  Tensor tensor = make_tensor(View::dense(nullptr, dtype, shape), nullptr);
  state_of(tensor).id = id;
  return tensor;
}

bool is_placeholder(const Tensor& tensor) { return !state_of(tensor).storage; }

std::uint32_t version_of(const Tensor& tensor) {
  return tensor && !is_placeholder(tensor) ? state_of(tensor).storage->version.load() : 0;
}

TensorState& state_of(const Tensor& tensor, const char* name) {
  if (!tensor) fail("{} is missing: expected a tensor", {name});
  return *Access::state(tensor);
}

const View& writable_view(const Tensor& tensor, const char* name) {
  const TensorState& state = state_of(tensor, name);
  if (state.storage->read_only) fail("{} is read-only: it wraps a const pointer", {name});
  if (overlaps_itself(state.view)) {
    fail("{} cannot be written: with shape {} and strides {} its elements may overlap",
         {name, state.view.shape, state.view.strides});
  }
  state.storage->version.fetch_add(1, std::memory_order_relaxed);
  return state.view;
}

}  // namespace detail
}  // namespace convkit
