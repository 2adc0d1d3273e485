#include "primitives/checks.h"

#include <cmath>

#include "core/fail.h"
#include "core/tensor_state.h"

namespace convkit::detail {

void check_float(const View& view, const char* name) {
  if (!is_float(view.dtype)) {
    fail("{} must have a float type, got {}; cast it first", {name, view.dtype});
  }
}

void check_matching(const View& view, const char* name, const View& other, const char* other_name) {
  if (view.dtype != other.dtype) {
    fail("{} is {} but {} is {}; cast one of them", {name, view.dtype, other_name, other.dtype});
  }
}

const View& float_view(const Tensor& tensor, const char* name) {
  const View& view = view_of(tensor, name);
  check_float(view, name);
  return view;
}

const View& matching_view(const Tensor& tensor, const char* name, const View& other,
                          const char* other_name) {
  const View& view = view_of(tensor, name);
  check_matching(view, name, other, other_name);
  return view;
}

void check_amount(const char* name, double value) {
  if (!(value >= 0) || std::isinf(value)) {
    fail("{} must be a finite number of 0 or more, got {}", {name, value});
  }
}

void check_gradient(const View& gradient, const Shape& shape, const View& input) {
  check_matching(gradient, "gradOutput", input, "input");
  if (gradient.shape != shape) {
    fail("gradOutput has shape {} but the forward call gives {}", {gradient.shape, shape});
  }
}

}  // namespace convkit::detail
