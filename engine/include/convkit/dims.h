// A short list of whole numbers: a shape, strides or axes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

#include "convkit/export.h"

namespace convkit {

/// Holds up to 8 numbers without allocating; a ninth is `invalid_argument`.
class CONVKIT_API Dims {
 public:
  using value_type = std::int64_t;
  using iterator = std::int64_t*;
  using const_iterator = const std::int64_t*;
  static constexpr std::size_t kCapacity = 8;

  Dims() = default;
  Dims(std::initializer_list<std::int64_t> values);
  Dims(std::span<const std::int64_t> values);
  Dims(const std::vector<std::int64_t>& values);

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  std::int64_t& operator[](std::size_t index) noexcept { return values_[index]; }
  const std::int64_t& operator[](std::size_t index) const noexcept { return values_[index]; }
  [[nodiscard]] std::int64_t back() const noexcept { return values_[size_ - 1]; }
  [[nodiscard]] const std::int64_t* data() const noexcept { return values_.data(); }
  iterator begin() noexcept { return values_.data(); }
  iterator end() noexcept { return values_.data() + size_; }
  [[nodiscard]] const_iterator begin() const noexcept { return values_.data(); }
  [[nodiscard]] const_iterator end() const noexcept { return values_.data() + size_; }
  void push_back(std::int64_t value);
  bool operator==(const Dims& other) const noexcept;

 private:
  std::array<std::int64_t, kCapacity> values_{};
  std::size_t size_ = 0;
};

using Shape = Dims;

}  // namespace convkit
