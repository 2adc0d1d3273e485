#include "convkit/dims.h"

#include <algorithm>

#include "core/fail.h"

namespace convkit {

Dims::Dims(std::initializer_list<std::int64_t> values) : Dims(std::span(values)) {}

Dims::Dims(const std::vector<std::int64_t>& values) : Dims(std::span(values)) {}

Dims::Dims(std::span<const std::int64_t> values) {
  for (const std::int64_t value : values) push_back(value);
}

void Dims::push_back(std::int64_t value) {
  if (size_ == kCapacity) detail::fail("at most {} axes are supported", {kCapacity});
  values_[size_++] = value;
}

bool Dims::operator==(const Dims& other) const noexcept {
  return std::equal(begin(), end(), other.begin(), other.end());
}

}  // namespace convkit
