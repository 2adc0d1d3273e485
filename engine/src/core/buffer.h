// Aligned blocks of memory: every tensor, packed weight and scratch area is one.
#pragma once

#include <cstddef>
#include <utility>

#include "core/index.h"

namespace convkit::detail {

inline constexpr Index kCacheLine = 64;

/// Uninitialised bytes that start on a cache line. `kCacheLine` more bytes past the end may be
/// read.
class Buffer {
 public:
  Buffer() = default;
  /// Throws `out_of_memory`.
  explicit Buffer(Index bytes);
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    swap(other);
    return *this;
  }
  ~Buffer();

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] Index size() const { return size_; }
  /// Makes it at least `bytes` long. Growing drops the contents.
  void reserve(Index bytes);
  /// The same, and writes to all of it, so that no later access faults a page in.
  void reserve_touched(Index bytes);

 private:
  void swap(Buffer& other) noexcept {
    std::swap(block_, other.block_);
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
  }

  void* block_ = nullptr;
  std::byte* data_ = nullptr;
  Index size_ = 0;
};

}  // namespace convkit::detail
