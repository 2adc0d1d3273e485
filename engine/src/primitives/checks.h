// Checks of arguments that the operators share. `name` is the argument's, for the message.
#pragma once

#include "core/view.h"

namespace convkit::detail {

void check_float(const View& view, const char* name);
void check_matching(const View& view, const char* name, const View& other, const char* other_name);

/// The view of a tensor that must be present and of a float type.
const View& float_view(const Tensor& tensor, const char* name);
/// The view of a tensor that must be present and have the type of `other`.
const View& matching_view(const Tensor& tensor, const char* name, const View& other,
                          const char* other_name = "input");

/// For an option that must be finite and 0 or more.
void check_amount(const char* name, double value);

/// For the gradient that a caller passes to a backward call, whose forward call gives `shape`.
void check_gradient(const View& gradient, const Shape& shape, const View& input);

}  // namespace convkit::detail
