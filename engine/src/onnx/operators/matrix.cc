// ONNX's products of matrices.
#include <cmath>

#include "onnx/operators/definition.h"
#include "primitives/einsum.h"
#include "primitives/panel_product.h"

namespace convkit::detail::onnx {
namespace {

using Op = ElementOp;

Value panel_product(Call& call, const Value& x, bool is_transposed) {
  Builder& b = call.b;
  return b.apply(PanelProduct(), {x, is_transposed ? b.permute(call[1], {2, 0, 1}) : call[1]});
}

Value matmul(Call& call) {
  return call.node.reads_panels ? panel_product(call, call[0], false)
                                : call.b.matmul(call[0], call[1]);
}

Value gemm(Call& call) {
  Builder& b = call.b;
  const auto matrix = [&](std::size_t place, const char* transposed) {
    if (call.shape(place).size() != 2) fail("input {} is not a matrix", {call.shape(place)});
    return call.integer(transposed) != 0 ? b.permute(call[place], {1, 0}) : call[place];
  };
  const auto scaled = [&](const Value& x, const char* name) {
    const double factor = call.real(name, 1);
    if (factor == 1) return x;
    if (is_float(x.dtype()) || factor == std::floor(factor)) return b.map(Op::mul, x, factor);
    return b.cast(b.map(Op::mul, b.cast(x, DType::float64), factor), x.dtype());
  };
  const Value left = matrix(0, "transA");
  Value y = scaled(call.node.reads_panels ? panel_product(call, left, call.integer("transB") != 0)
                                          : b.matmul(left, matrix(1, "transB")),
                   "alpha");
  if (!call[2] || call.real("beta", 1) == 0) return y;
  Value sum = b.map(Op::add, y, scaled(call[2], "beta"));
  if (sum.shape() != y.shape()) fail("cannot add {} to {}", {call.shape(2), y.shape()});
  return sum;
}

Value einsum(Call& call) {
  const std::vector<Value> operands = call.values();
  return detail::einsum(call.b, call.texts("equation")[0], operands);
}

constexpr OperatorDefinition kMatrixOperators[] = {
    {"Einsum",
     einsum,
     {in::repeated(in::typed("Inputs"))},
     {attr::required(attr::text("equation"))}},
    {"MatMul", matmul, {in::typed("A"), in::typed("B")}},
    {"Gemm",
     gemm,
     {in::typed("A"), in::weight(in::typed("B")), in::optional(in::weight(in::typed("C")))},
     {attr::real("alpha"), attr::real("beta"), attr::flag("transA"), attr::flag("transB")}},
};

}  // namespace

OperatorTable matrix_operators() { return kMatrixOperators; }

}  // namespace convkit::detail::onnx
