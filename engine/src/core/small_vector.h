// A list that allocates nothing while it is short.
#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>
#include <utility>
#include <vector>

namespace convkit::detail {

/// Holds up to `kInline` items in place, and moves them to the heap when there are more.
template <class T, std::size_t kInline>
class SmallVector {
 public:
  SmallVector() = default;
  SmallVector(std::initializer_list<T> items) {
    for (const T& item : items) push_back(item);
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] T* data() { return size_ <= kInline ? inline_.data() : heap_.data(); }
  [[nodiscard]] const T* data() const { return size_ <= kInline ? inline_.data() : heap_.data(); }
  T& operator[](std::size_t index) { return data()[index]; }
  const T& operator[](std::size_t index) const { return data()[index]; }
  [[nodiscard]] T* begin() { return data(); }
  [[nodiscard]] T* end() { return data() + size_; }
  [[nodiscard]] const T* begin() const { return data(); }
  [[nodiscard]] const T* end() const { return data() + size_; }

  void push_back(T item) {
    if (size_ < kInline) {
      inline_[size_] = std::move(item);
    } else {
      if (size_ == kInline) {
        heap_.reserve(2 * kInline);
        for (T& earlier : inline_) heap_.push_back(std::move(earlier));
      }
      heap_.push_back(std::move(item));
    }
    ++size_;
  }

 private:
  std::array<T, kInline> inline_ = {};
  std::vector<T> heap_;
  std::size_t size_ = 0;
};

}  // namespace convkit::detail
