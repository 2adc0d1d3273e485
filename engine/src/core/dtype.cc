#include "core/dtype.h"

#include <array>

#include "core/fail.h"

namespace convkit {

const char* to_string(DType dtype) noexcept {
  static constexpr std::array kNames = {"float32", "float64", "float16", "bfloat16",
                                        "uint8",   "int32",   "int64",   "bool"};
  const auto index = static_cast<std::size_t>(dtype);
  return index < kNames.size() ? kNames[index] : "unknown";
}

namespace detail {

void check_dtype(DType dtype) {
  if (dtype < DType::float32 || dtype > DType::boolean) {
    fail("dtype {} is not a type", {static_cast<int>(dtype)});
  }
}

Index element_size(DType dtype) {
  static constexpr std::array<std::uint8_t, 8> kSizes = {4, 8, 2, 2, 1, 4, 8, 1};
  return kSizes[static_cast<std::size_t>(dtype)];
}

}  // namespace detail
}  // namespace convkit
