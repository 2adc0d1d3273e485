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

bool is_whole(double number) { return std::abs(number) < 0x1p63 && number == std::floor(number); }

namespace {

/// A function that gives whole numbers keeps their type, and any other gives float32.
Tensor map_integers(Eager& builder, ElementOp op, const Tensor& x, const Tensor& out, double b,
                    double c) {
  using Op = ElementOp;
  const auto is_bound = [](double bound) { return is_whole(bound) || std::isinf(bound); };
  if (op == Op::round || op == Op::floor || op == Op::ceil) op = Op::identity;
  const bool stays_whole = op == Op::identity || op == Op::abs || op == Op::neg || op == Op::sign ||
                           op == Op::relu || (op == Op::clamp && is_bound(b) && is_bound(c));
  const DType dtype = !stays_whole                  ? DType::float32
                      : x.dtype() == DType::boolean ? DType::int64
                                                    : x.dtype();
  return map_into(builder, out, op, builder.cast(x, dtype), b, c);
}

}  // namespace

Tensor unary_call(const char* name, ElementOp op, const Tensor& x, const Tensor& out,
                  const Context& context, double b, double c) {
  return eager(name, context, [&](Eager& builder) {
    const DType dtype = view_of(x, "input").dtype;
    if (std::isnan(b) || std::isnan(c)) fail("an option is NaN; it must be a number");
    if (is_float(dtype)) return map_into(builder, out, op, x, b, c);
    return map_integers(builder, op, x, out, b, c);
  });
}

}  // namespace convkit::detail
