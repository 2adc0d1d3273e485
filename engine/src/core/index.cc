#include "core/index.h"

#include <algorithm>

#include "core/fail.h"

namespace convkit::detail {

Index checked_add(Index a, Index b) {
  Index sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) {
    fail(ErrorCode::out_of_memory, "a size overflows: {} + {}", {a, b});
  }
  return sum;
}

Index checked_mul(Index a, Index b) {
  Index product = 0;
  if (__builtin_mul_overflow(a, b, &product)) {
    fail(ErrorCode::out_of_memory, "a size overflows: {} * {}", {a, b});
  }
  return product;
}

Index element_count(const Shape& shape) {
  // An empty tensor's other sizes still make its strides, so their product must fit too.
  Index product = 1;
  bool empty = false;
  for (const Index size : shape) {
    if (size < 0) fail("shape {} has a negative size", {shape});
    empty = empty || size == 0;
    if (__builtin_mul_overflow(product, std::max<Index>(size, 1), &product)) {
      fail(ErrorCode::out_of_memory, "shape {} has too many elements", {shape});
    }
  }
  return empty ? 0 : product;
}

}  // namespace convkit::detail
