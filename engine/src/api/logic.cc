#include "convkit/logic.h"

#include <cmath>

#include "api/element_call.h"
#include "core/tensor_state.h"

namespace convkit {

using namespace detail;

namespace {

Tensor compare(const char* name, ElementOp op, const Operand& a, const Operand& b,
               const Tensor& out, const Context& context) {
  return eager(name, context, [&](Eager& builder) {
    check_operands(a, b);
    return map_into(builder, out, op, a, b);
  });
}

Tensor test(const char* name, ElementOp op, const Tensor& x, const Tensor& out,
            const Context& context) {
  return eager(name, context, [&](Eager& builder) {
    view_of(x, "input");
    return map_into(builder, out, op, x);
  });
}

Tensor logical(const char* name, ElementOp op, const Operand& a, const Operand& b,
               const Tensor& out, const Context& context) {
  return eager(name, context, [&](Eager& builder) {
    const auto truth = [&](const Operand& side, const char* side_name) {
      const bool is_bool =
          !side.is_number() && view_of(side.tensor(), side_name).dtype == DType::boolean;
      return is_bool ? side.tensor() : builder.map(ElementOp::not_equal, side, 0.0);
    };
    const Tensor left = truth(a, "a");
    return map_into(builder, out, op, left, truth(b, "b"));
  });
}

Tensor bitwise(const char* name, ElementOp op, const Operand& a, const Operand& b,
               const Tensor& out, const Context& context) {
  return eager(name, context, [&](Eager& builder) {
    const View* view = check_operands(a, b);
    const DType dtype = view != nullptr ? view->dtype : DType::float32;
    const bool shifts = op == ElementOp::shift_left || op == ElementOp::shift_right;
    if (shifts ? !is_integer(dtype) : is_float(dtype)) {
      fail("needs a tensor of integers{}, got {}; cast it", {shifts ? "" : " or bools", dtype});
    }
    for (const double number : {a.number(), b.number()}) {
      if (number != std::floor(number)) fail("a number must be whole, got {}", {number});
    }
    const bool negates = op == ElementOp::bit_not && dtype == DType::boolean;
    return map_into(builder, out, negates ? ElementOp::equal : op, a, b);
  });
}

}  // namespace

CONVKIT_BINARY(equal, "equal", compare, equal)
CONVKIT_BINARY(not_equal, "notEqual", compare, not_equal)
CONVKIT_BINARY(greater, "greater", compare, greater)
CONVKIT_BINARY(greater_equal, "greaterEqual", compare, greater_equal)
CONVKIT_BINARY(less, "less", compare, less)
CONVKIT_BINARY(less_equal, "lessEqual", compare, less_equal)

CONVKIT_UNARY(is_nan, "isNan", test, is_nan)
CONVKIT_UNARY(is_inf, "isInf", test, is_inf)
CONVKIT_UNARY(logical_not, "logicalNot", test, equal)

CONVKIT_BINARY(logical_and, "logicalAnd", logical, bit_and)
CONVKIT_BINARY(logical_or, "logicalOr", logical, bit_or)
CONVKIT_BINARY(logical_xor, "logicalXor", logical, bit_xor)

CONVKIT_BINARY(bitwise_and, "bitwiseAnd", bitwise, bit_and)
CONVKIT_BINARY(bitwise_or, "bitwiseOr", bitwise, bit_or)
CONVKIT_BINARY(bitwise_xor, "bitwiseXor", bitwise, bit_xor)
CONVKIT_BINARY(bitwise_left_shift, "bitwiseLeftShift", bitwise, shift_left)
CONVKIT_BINARY(bitwise_right_shift, "bitwiseRightShift", bitwise, shift_right)

Tensor bitwise_not(const Tensor& x, const ElementwiseOptions& options, Context& context) {
  return bitwise("bitwiseNot", ElementOp::bit_not, x, 0.0, options.out, context);
}

Tensor where(const Tensor& condition, const Operand& a, const Operand& b,
             const ElementwiseOptions& options, Context& context) {
  return eager("where", context, [&](Eager& builder) {
    const DType dtype = view_of(condition, "condition").dtype;
    if (dtype != DType::boolean)
      fail("condition must be bool, got {}; compare or cast it", {dtype});
    check_operands(a, b);
    return map_into(builder, options.out, ElementOp::where, condition, a, b);
  });
}

}  // namespace convkit
