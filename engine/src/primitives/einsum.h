// Sums of products in Einstein's notation.
#pragma once

#include <string_view>

#include "primitives/builder.h"

namespace convkit::detail {

/// NumPy's `einsum`, with "...", repeated labels and an implicit result. It contracts the operands
/// from left to right, each pair in one matrix product. The result may be a view of an operand.
Value einsum(Builder& b, std::string_view equation, Inputs operands);

}  // namespace convkit::detail
