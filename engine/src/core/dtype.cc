#include "core/dtype.h"

#include <array>

#include "core/fail.h"

namespace convkit {

const char* to_string(DType dtype) noexcept {
  static constexpr std::array kNames = {"float32", "float64", "float16", "bfloat16",
                                        "uint8",   "int32",   "int64",   "bool",
                                        "int8",    "int16",   "uint16"};
  const auto index = static_cast<std::size_t>(dtype);
  return index < kNames.size() ? kNames[index] : "unknown";
}

namespace detail {

void check_dtype(DType dtype) {
  if (dtype < DType::float32 || static_cast<int>(dtype) >= kDTypeCount) {
    fail("dtype {} is not a type", {static_cast<int>(dtype)});
  }
}

Index element_size(DType dtype) {
  static constexpr std::array<std::uint8_t, kDTypeCount> kSizes = {4, 8, 2, 2, 1, 4, 8, 1, 1, 2, 2};
  return kSizes[static_cast<std::size_t>(dtype)];
}

IntegerRange integer_range(DType dtype) {
  if (dtype == DType::boolean) return {0, 1};
  const Index highest = INT64_MAX >> (64 - 8 * element_size(dtype));
  if (dtype == DType::uint8 || dtype == DType::uint16) return {0, 2 * highest + 1};
  return {-highest - 1, highest};
}

}  // namespace detail
}  // namespace convkit
