// The element types: their sizes, and the types that they compute in.
#pragma once

#include "convkit/tensor.h"
#include "core/index.h"

namespace convkit::detail {

/// The values of `DType` run from 0 up to this count.
inline constexpr int kDTypeCount = static_cast<int>(DType::uint16) + 1;

/// Refuses a number that was cast to `DType` and names no type.
void check_dtype(DType dtype);

Index element_size(DType dtype);
/// float32, float64, float16 or bfloat16.
constexpr bool is_float(DType dtype) { return dtype <= DType::bfloat16; }
/// Any type but the floats and bool.
constexpr bool is_integer(DType dtype) { return !is_float(dtype) && dtype != DType::boolean; }
/// The type that a float type computes in.
constexpr DType compute_type(DType dtype) {
  return dtype == DType::float64 ? DType::float64 : DType::float32;
}
/// The float type that sums of any type are taken in.
constexpr DType summing_type(DType dtype) {
  return is_float(dtype) ? compute_type(dtype) : DType::float64;
}
/// The narrower of float32 and float64 that holds every value of a type. For int64 it is float64,
/// which is exact up to 2^53.
constexpr DType holding_float_type(DType dtype) {
  return dtype == DType::int32 || dtype == DType::int64 ? DType::float64 : compute_type(dtype);
}

struct IntegerRange {
  Index lowest;
  Index highest;
};
/// The lowest and the highest value of an integer type or of bool.
IntegerRange integer_range(DType dtype);

}  // namespace convkit::detail
