// What a `Tensor` handle points to, and how the engine makes and opens tensors.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "convkit/tensor.h"
#include "core/access.h"
#include "core/buffer.h"
#include "core/view.h"

namespace convkit::detail {

/// Names a node of a tape. It means nothing once that tape has ended.
struct TapeMark {
  std::uint32_t tape = 0;
  std::uint32_t node = 0;
};

/// The memory that a tensor and its views share.
struct Storage {
  /// `owned` is empty for wrapped memory.
  Storage(Buffer owned, bool is_read_only);
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage();

  Buffer buffer;
  bool read_only;
  /// Counts the writes in place, so that a tape can tell that a saved tensor has changed.
  std::atomic<std::uint32_t> version = 0;
  /// Set by a write in place that a tape cannot follow.
  TapeMark written = {};
};

/// Copies of a handle share one state, so its address is the tensor's identity. A view has its own.
struct TensorState {
  View view;
  std::shared_ptr<Storage> storage;
  std::atomic<int> handles = 1;
  /// The recorded operator that made it.
  TapeMark made = {};
};

Tensor make_tensor(const View& view, std::shared_ptr<Storage> storage);

/// A new row-major tensor with uninitialised elements.
Tensor allocate(const Shape& shape, DType dtype);
/// A tensor for `view`, which lies in `base`'s memory and keeps it alive.
Tensor alias(const Tensor& base, const View& view);

/// The state of a tensor that must be present; `name` is the argument's, for the message.
TensorState& state_of(const Tensor& tensor, const char* name = "tensor");
inline const View& view_of(const Tensor& tensor, const char* name = "tensor") {
  return state_of(tensor, name).view;
}
/// The view of a tensor that is about to be overwritten. Refuses one that is read-only or overlaps
/// itself, and advances its version.
const View& writable_view(const Tensor& tensor, const char* name);

}  // namespace convkit::detail
