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

/// The number that a recording has given to a tensor. It means nothing once that has ended.
struct RecordMark {
  std::uint32_t recording = 0;
  std::uint32_t number = 0;
};

/// The memory that a tensor and its views share.
struct Storage {
  /// `owned` is empty for wrapped memory.
  Storage(Buffer owned, bool is_read_only, bool is_counted = true);
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage();

  Buffer buffer;
  bool read_only;
  /// Whether `memory()` counts it.
  bool counted;
  /// Counts the writes in place, so that a tape can tell that a saved tensor has changed.
  std::atomic<std::uint32_t> version = 0;
  /// Whether the caller has been given a pointer, through which writes do not count.
  std::atomic<bool> exposed = false;
  /// Set by a write in place that a tape cannot follow.
  RecordMark written = {};
};

/// Copies of a handle share one state, so its address is the tensor's identity. A view has its own.
struct TensorState {
  View view;
  /// Null for a placeholder.
  std::shared_ptr<Storage> storage;
  std::atomic<int> handles = 1;
  /// Set if a recorded operator made it.
  RecordMark made = {};
  /// A placeholder's number in its graph.
  std::uint32_t id = 0;
  /// Whether it is a view from `detach`, or a view of one. A tape takes it for a constant.
  bool is_detached = false;
};

Tensor make_tensor(const View& view, std::shared_ptr<Storage> storage);

/// A new row-major tensor with uninitialised elements.
Tensor allocate(const Shape& shape, DType dtype);
/// The same for working memory that the engine keeps, which `memory()` leaves out.
Tensor allocate_working(const Shape& shape, DType dtype);
/// A tensor for `view`, which lies in `base`'s memory and keeps it alive.
Tensor alias(const Tensor& base, const View& view);

/// A tensor with a shape and a type but no elements, which stands for a value of a graph.
Tensor make_placeholder(const Shape& shape, DType dtype, std::uint32_t id);
bool is_placeholder(const Tensor& tensor);
/// How often the tensor's memory has been written in place; 0 for a placeholder or no tensor.
std::uint32_t version_of(const Tensor& tensor);

/// The state of a tensor that must be present; `name` is the argument's, for the message.
TensorState& state_of(const Tensor& tensor, const char* name = "tensor");
inline const View& view_of(const Tensor& tensor, const char* name = "tensor") {
  return state_of(tensor, name).view;
}
/// The view of a tensor that is about to be overwritten. Refuses one that is read-only or overlaps
/// itself, and advances its version.
const View& writable_view(const Tensor& tensor, const char* name);

}  // namespace convkit::detail
