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

/// For an option that is finite and 0 or more.
void check_amount(const char* name, double value);

}  // namespace convkit::detail
