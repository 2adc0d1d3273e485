#include "api/element_call.h"

#include <cmath>

#include "core/tensor_state.h"
#include "primitives/checks.h"
#include "primitives/elementwise.h"

namespace convkit::detail {

Tensor map_into(Eager& builder, const Tensor& out, ElementOp op, const Operand& a, const Operand& b,
                const Operand& c) {
  if (!out) return builder.map(op, a, b, c);
  Values inputs;
  const MapStep step = {op, b, c};
  const Elementwise function(a, {&step, 1}, result_type(op, a, b, c), inputs);
  return builder.apply_into(function, inputs, out, Eager::Overlap::allowed);
}

const View* check_operands(const Operand& a, const Operand& b, const char* a_name,
                           const char* b_name) {
  const View* left = a.is_number() ? nullptr : &view_of(a.tensor(), a_name);
  const View* right = b.is_number() ? nullptr : &view_of(b.tensor(), b_name);
  if (left != nullptr && right != nullptr) check_matching(*left, a_name, *right, b_name);
  return left != nullptr ? left : right;
}

Tensor unary_call(const char* name, ElementOp op, const Tensor& x, const Tensor& out,
                  const Context& context, double b, double c) {
  return eager(name, context, [&](Eager& builder) {
    float_view(x, "input");
    if (std::isnan(b) || std::isnan(c)) fail("an option is NaN; it must be a number");
    return map_into(builder, out, op, x, b, c);
  });
}

}  // namespace convkit::detail
