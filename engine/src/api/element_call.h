// What the public element-wise operators share.
#pragma once

#include "autodiff/recording.h"
#include "convkit/elementwise.h"

namespace convkit::detail {

/// Whether int64 holds it.
bool is_whole(double number);

/// `op(a, b, c)` in a new tensor, or in `out` if that is present. `out` may overlap an operand.
Tensor map_into(Eager& builder, const Tensor& out, ElementOp op, const Operand& a,
                const Operand& b = 0.0, const Operand& c = 0.0);

/// Checks that those of two operands that are no numbers are tensors, and of one type. Returns the
/// view of one of them, or null for two numbers.
const View* check_operands(const Operand& a, const Operand& b, const char* a_name = "a",
                           const char* b_name = "b");

/// The whole public call `name`, for a function of one float tensor and two numbers.
Tensor unary_call(const char* name, ElementOp op, const Tensor& x, const Tensor& out,
                  const Context& context, double b = 0, double c = 0);

/// These define a public function as `call` of the element-wise function `op`. `name` is the
/// function's spelling in JavaScript.
#define CONVKIT_UNARY(function, name, call, op)                                           \
  Tensor function(const Tensor& x, const ElementwiseOptions& options, Context& context) { \
    return call(name, detail::ElementOp::op, x, options.out, context);                    \
  }
#define CONVKIT_BINARY(function, name, call, op)                                         \
  Tensor function(const Operand& a, const Operand& b, const ElementwiseOptions& options, \
                  Context& context) {                                                    \
    return call(name, detail::ElementOp::op, a, b, options.out, context);                \
  }

}  // namespace convkit::detail
