// Checks of arguments that the operators share.
#pragma once

#include "convkit/options.h"
#include "core/view.h"

namespace convkit::detail {

/// The view of a tensor that must be present and of a float type.
const View& float_view(const Tensor& tensor, const char* name);

/// The view of an argument that must have the type of `other`.
const View& matching_view(const Tensor& tensor, const char* name, const View& other,
                          const char* other_name = "input");

/// `axes` with the negative ones counted from the end. None may repeat.
Dims resolve_axes(const Dims& axes, std::size_t rank);

}  // namespace convkit::detail
