#include "ops/arguments.h"

#include <algorithm>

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

Dims resolve_axes(const Dims& axes, std::size_t rank) {
  Dims resolved;
  for (const Index given : axes) {
    const auto axis = static_cast<Index>(resolve_axis(given, rank));
    if (std::ranges::find(resolved, axis) != resolved.end()) {
      fail("axes {} name axis {} twice", {axes, axis});
    }
    resolved.push_back(axis);
  }
  return resolved;
}

}  // namespace convkit::detail
