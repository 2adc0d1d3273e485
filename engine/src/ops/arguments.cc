#include "ops/arguments.h"

#include <cmath>

#include "core/fail.h"
#include "core/tensor_state.h"

namespace convkit::detail {

const View& float_view(const Tensor& tensor, const char* name) {
  const View& view = view_of(tensor, name);
  if (!is_float(view.dtype)) {
    fail("{} must have a float type, got {}; cast it first", {name, view.dtype});
  }
  return view;
}

const View& matching_view(const Tensor& tensor, const char* name, const View& other,
                          const char* other_name) {
  const View& view = view_of(tensor, name);
  if (view.dtype != other.dtype) {
    fail("{} is {} but {} is {}; cast one of them", {name, view.dtype, other_name, other.dtype});
  }
  return view;
}

void check_amount(const char* name, double value) {
  if (!(value >= 0) || std::isinf(value)) {
    fail("{} must be a finite number of 0 or more, got {}", {name, value});
  }
}

}  // namespace convkit::detail
