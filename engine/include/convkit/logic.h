// Comparisons, logic and selection on each element. They take any type, unless they say otherwise.
#pragma once

#include "convkit/elementwise.h"

namespace convkit {

/// `a == b`, as bools.
CONVKIT_API Tensor equal(const Operand& a, const Operand& b, const ElementwiseOptions& options = {},
                         Context& context = default_context());
/// `a != b`, as bools.
CONVKIT_API Tensor not_equal(const Operand& a, const Operand& b,
                             const ElementwiseOptions& options = {},
                             Context& context = default_context());
/// `a > b`, as bools.
CONVKIT_API Tensor greater(const Operand& a, const Operand& b,
                           const ElementwiseOptions& options = {},
                           Context& context = default_context());
/// `a >= b`, as bools.
CONVKIT_API Tensor greater_equal(const Operand& a, const Operand& b,
                                 const ElementwiseOptions& options = {},
                                 Context& context = default_context());
/// `a < b`, as bools.
CONVKIT_API Tensor less(const Operand& a, const Operand& b, const ElementwiseOptions& options = {},
                        Context& context = default_context());
/// `a <= b`, as bools.
CONVKIT_API Tensor less_equal(const Operand& a, const Operand& b,
                              const ElementwiseOptions& options = {},
                              Context& context = default_context());
/// Whether each element is NaN.
CONVKIT_API Tensor is_nan(const Tensor& x, const ElementwiseOptions& options = {},
                          Context& context = default_context());
/// Whether each element is infinite, of either sign.
CONVKIT_API Tensor is_inf(const Tensor& x, const ElementwiseOptions& options = {},
                          Context& context = default_context());
/// `a` where the bool tensor `condition` is true, else `b`. All three broadcast.
CONVKIT_API Tensor where(const Tensor& condition, const Operand& a, const Operand& b,
                         const ElementwiseOptions& options = {},
                         Context& context = default_context());
/// Whether each element is 0.
CONVKIT_API Tensor logical_not(const Tensor& x, const ElementwiseOptions& options = {},
                               Context& context = default_context());
/// Whether both sides differ from 0.
CONVKIT_API Tensor logical_and(const Operand& a, const Operand& b,
                               const ElementwiseOptions& options = {},
                               Context& context = default_context());
/// Whether either side differs from 0.
CONVKIT_API Tensor logical_or(const Operand& a, const Operand& b,
                              const ElementwiseOptions& options = {},
                              Context& context = default_context());
/// Whether exactly one side differs from 0.
CONVKIT_API Tensor logical_xor(const Operand& a, const Operand& b,
                               const ElementwiseOptions& options = {},
                               Context& context = default_context());
/// `~x` for integers, and "not" for bools.
CONVKIT_API Tensor bitwise_not(const Tensor& x, const ElementwiseOptions& options = {},
                               Context& context = default_context());
/// `a & b`, for integers or bools.
CONVKIT_API Tensor bitwise_and(const Operand& a, const Operand& b,
                               const ElementwiseOptions& options = {},
                               Context& context = default_context());
/// `a | b`, for integers or bools.
CONVKIT_API Tensor bitwise_or(const Operand& a, const Operand& b,
                              const ElementwiseOptions& options = {},
                              Context& context = default_context());
/// `a ^ b`, for integers or bools.
CONVKIT_API Tensor bitwise_xor(const Operand& a, const Operand& b,
                               const ElementwiseOptions& options = {},
                               Context& context = default_context());
/// `a << b`, for integers.
CONVKIT_API Tensor bitwise_left_shift(const Operand& a, const Operand& b,
                                      const ElementwiseOptions& options = {},
                                      Context& context = default_context());
/// `a >> b`, for integers. The sign bit is repeated.
CONVKIT_API Tensor bitwise_right_shift(const Operand& a, const Operand& b,
                                       const ElementwiseOptions& options = {},
                                       Context& context = default_context());

}  // namespace convkit
