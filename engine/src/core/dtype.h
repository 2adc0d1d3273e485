// The element types: their sizes, and the types that they compute in.
#pragma once

#include "convkit/tensor.h"
#include "core/index.h"

namespace convkit::detail {

/// Refuses a number that was cast to `DType` and names no type.
void check_dtype(DType dtype);

Index element_size(DType dtype);
/// float32, float64, float16 or bfloat16.
constexpr bool is_float(DType dtype) { return dtype <= DType::bfloat16; }
/// The type that a float type computes in.
constexpr DType compute_type(DType dtype) {
  return dtype == DType::float64 ? DType::float64 : DType::float32;
}
/// The float type that sums of any type are taken in.
constexpr DType summing_type(DType dtype) {
  return is_float(dtype) ? compute_type(dtype) : DType::float64;
}

}  // namespace convkit::detail
